// One turn of a replay in words: what was played, and each call's prompt, thinking and reply.
"use strict";

const SHORT_ANSWER = 80;
const STOPS = { cap: "cut off by the token cap", refusal: "refused", loop: "stopped in a loop" };

// `opened` remembers which kinds of section the reader has open, from one turn to the next.
function section(title, opened, size, content) {
  const details = html("details", {
    "data-section": title,
    open: opened.has(title),
    toggle: () => (details.open ? opened.add(title) : opened.delete(title)),
  },
  html("summary", {}, title, html("small", {}, ` ${size}`)), content);
  return details;
}

function textSection(title, text, opened) {
  return section(title, opened, counted(text.length, "character"),
    text && html("pre", { tabindex: 0 }, text));
}

function messageText({ role, text, images }) {
  return `[${role}${images ? `, with ${counted(images.length, "image")}` : ""}]\n${text}`;
}

// `tries` are the attempts of the turn whose answers were only tried.
function drawCall(call, tries, opened) {
  const facts = [
    call.attempt > 1 && `attempt ${call.attempt}, after ${tries.includes(call.attempt - 1) ? "a try" : "an unreadable reply"}`,
    tries.includes(call.attempt) && "only tried",
    "output_tokens" in call && counted(call.output_tokens, "output token"),
    call.batch_key ? "batched" : `${number(call.seconds)} s`,
    STOPS[call.stop_reason],
    call.refusal && `category: ${call.refusal}`,
    call.served_model && `served by ${call.served_model}`,
  ];
  const prompt = textSection("Prompt", call.messages.map(messageText).join("\n\n"), opened);
  if (call.failure) {
    return html("div", { class: "call" },
      html("p", { class: "note" }, `A failed call, not scored: ${call.failure}`), call.messages.length > 0 && prompt);
  }
  return html("div", { class: "call" },
    html("p", { class: "note" }, facts.filter(Boolean).join(" · ")),
    prompt,
    call.thinking && textSection("Thinking", call.thinking, opened),
    textSection("Reply", call.text, opened));
}

function drawFacts(pairs) {
  return html("dl", { class: "facts" }, pairs.map(([name, value]) => html("div", {},
    html("dt", {}, name.replaceAll("_", " ")),
    html("dd", {}, typeof value === "number" ? number(value) : String(value)))));
}

// An aborted episode may have calls for a turn that was never played.
async function drawTurn(episode, turnNumber, opened) {
  const turn = episode.turns[turnNumber - 1];
  const part = episode.parts[turnNumber] ? await load(episode.parts[turnNumber]) : episode.calls;
  const calls = (part[turnNumber] ?? []).map((call) => drawCall(call, turn?.tries ?? [], opened));
  if (!turn) return [html("h3", {}, turnNumber > 1 ? `Turn ${turnNumber} was never played` : "No turn was played"), ...calls];
  return [
    html("h3", {}, `Turn ${turnNumber} of ${episode.turns.length} `,
      turn.fallback && html("span", { class: "flag" }, "fallback: no reply could be read")),
    turn.answer.length <= SHORT_ANSWER
      ? drawFacts([["answer", turn.answer]])
      : textSection("Answer", turn.answer, opened),
    ...calls,
    turn.metrics.length > 0 && section("Metrics of the turn", opened, "", drawFacts(turn.metrics)),
  ].filter(Boolean);
}

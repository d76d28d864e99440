// One turn of a replay in words: what was played, and each call's prompt, thinking and reply.
"use strict";

const SHORT_ANSWER = 80;
const STOPS = { cap: "cut off by the token cap", refusal: "refused", loop: "stopped in a loop" };

// `opened` remembers which kinds of section the reader has open, from one turn to the next.
function section(title, text, opened) {
  const details = html("details", {
    class: title.toLowerCase(),
    open: opened.has(title),
    toggle: () => (details.open ? opened.add(title) : opened.delete(title)),
  },
  html("summary", {}, title, html("small", {}, ` ${counted(text.length, "character")}`)),
  text && html("pre", { tabindex: 0 }, text));
  return details;
}

function drawCall(call, opened) {
  const facts = [
    call.attempt > 1 && `attempt ${call.attempt}, after an unreadable reply`,
    call.output_tokens !== null && counted(call.output_tokens, "output token"),
    `${number(call.seconds)} s`,
    STOPS[call.stop_reason],
  ];
  if (call.failure) return html("p", { class: "note" }, `A failed call, not scored: ${call.failure}`);
  return html("div", { class: "call" },
    html("p", { class: "note" }, facts.filter(Boolean).join(" · ")),
    section("Prompt", call.messages.map(({ role, text }) => `[${role}]\n${text}`).join("\n\n"), opened),
    call.thinking && section("Thinking", call.thinking, opened),
    section("Reply", call.text, opened));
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
  const calls = (part[turnNumber] ?? []).map((call) => drawCall(call, opened));
  if (!turn) return [html("h3", {}, "No turn was played"), ...calls];
  const short = turn.answer.length <= SHORT_ANSWER;
  return [
    html("h3", {}, `Turn ${turnNumber} of ${episode.turns.length} `,
      turn.fallback && html("span", { class: "flag" }, "fallback: no reply could be read")),
    drawFacts(short ? [["answer", turn.answer], ...turn.metrics] : turn.metrics),
    ...(short ? [] : [section("Answer", turn.answer, opened)]),
    ...calls,
  ];
}

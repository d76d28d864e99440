// One turn of a replay in words: what was played, and each call's prompt, thinking and reply.
"use strict";

const SHORT_ANSWER = 80;
const LONG_TEXT = 1500; // characters
const STOPS = {
  cap: "cut off by the token cap", refusal: "refused", loop: "stopped in a loop",
  garbled: "the server could not parse the reply",
};

// `opened` remembers which kinds of section the reader has open, from one turn to the next.
function section(title, opened, size, ...content) {
  const details = html("details", {
    "data-section": title,
    open: opened.has(title),
    toggle: () => (details.open ? opened.add(title) : opened.delete(title)),
  },
  html("summary", {}, title, html("small", {}, ` ${size}`)), ...content);
  return details;
}

function fillWindow(text) {
  const dialog = html("dialog", { class: "whole", close: () => dialog.remove() },
    html("button", { click: () => dialog.close() }, "Close"),
    html("pre", { tabindex: 0, autofocus: "" }, text));
  document.body.append(dialog);
  dialog.showModal();
}

function drawText(text) {
  return [
    text && html("pre", { tabindex: 0 }, text),
    text.length > LONG_TEXT && html("button", { class: "fill", click: () => fillWindow(text) }, "Fill the window"),
  ].filter(Boolean);
}

function textSection(title, text, opened) {
  return section(title, opened, counted(text.length, "character"), drawText(text));
}

// A canvas, since a strict Content-Security-Policy refuses an image that is not a file.
function drawImage(png) {
  const canvas = html("canvas", { class: "sent", role: "img", "aria-label": "The picture that was sent" });
  createImageBitmap(new Blob([bytesOf(png)])).then((bitmap) => {
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
    canvas.getContext("2d").drawImage(bitmap, 0, 0);
  });
  return canvas;
}

// One text for each run of messages, up to a message that has a picture.
function drawMessages(messages) {
  const drawn = [];
  let texts = [];
  for (const message of messages) {
    const { role, text, images, pngs = [] } = message;
    texts.push(`[${role}${images ? `, with ${counted(images.length, "image")}` : ""}]\n${text}`);
    if (pngs.length || message === messages.at(-1)) {
      drawn.push(...drawText(texts.join("\n\n")), ...pngs.map(drawImage));
      texts = [];
    }
  }
  return drawn;
}

async function callsOf(episode, turn) {
  return (episode.parts[turn] ? await load(episode.parts[turn]) : episode.calls)[turn] ?? [];
}

async function earlierMessages(episode, { continues }) {
  if (!continues) return [];
  const call = (await callsOf(episode, continues[0]))[continues[1]];
  return [...await earlierMessages(episode, call), ...call.messages, { role: "assistant", text: call.text }];
}

// The messages that earlier calls sent too are folded, and gathered when the fold is opened.
function drawPrompt(episode, call, opened) {
  const [messages, characters] = call.sent;
  const summary = html("summary", {}, counted(messages - call.messages.length, "earlier message"));
  const earlier = call.continues && html("details", {
    class: "earlier",
    async toggle() {
      if (earlier.children.length > 1) return;
      const drawn = await earlierMessages(episode, call).then(drawMessages, (error) => [error.message]);
      earlier.replaceChildren(summary, ...drawn);
    },
  }, summary);
  return section("Prompt", opened, `${counted(messages, "message")}, ${counted(characters, "character")}`,
    earlier, drawMessages(call.messages));
}

function drawCall(episode, call, opened) {
  const prompt = call.messages.length > 0 && drawPrompt(episode, call, opened);
  if (call.failure) {
    return html("div", { class: "call" },
      html("p", { class: "note" }, `A failed call, not scored: ${call.failure}`), prompt,
      call.text && textSection("Reply", call.text, opened));
  }
  const facts = [
    call.attempt > 1 && `attempt ${call.attempt}, after ${call.after_try ? "a try" : "an unreadable reply"}`,
    call.is_try && "only tried",
    "output_tokens" in call && counted(call.output_tokens, "output token"),
    call.batch_key ? (call.batch_key === "imported" ? "imported" : "batched") : `${number(call.seconds)} s`,
    STOPS[call.stop_reason],
    call.refusal && `category: ${call.refusal}`,
    call.served_model && `served by ${call.served_model}`,
  ];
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
  const calls = (await callsOf(episode, turnNumber)).map((call) => drawCall(episode, call, opened));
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

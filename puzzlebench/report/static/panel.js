// One episode's panel in a replay: its board, its line and the transcript of the turn on show.
"use strict";

// The range of steps and values of replays that are shown side by side.
function sharedScale(episodes) {
  const frames = episodes.flatMap((episode) => episode.frames);
  const values = frames.map((frame) => frame.value).filter(Number.isFinite);
  const marks = frames.map((frame) => frame.mark).filter(Boolean).sort();
  return {
    last: Math.max(...episodes.map((episode) => episode.frames.length - 1)),
    low: values.reduce((a, b) => Math.min(a, b), 0),
    high: values.reduce((a, b) => Math.max(a, b), 0),
    signs: new Map(marks.map((mark) => [mark, signOf(mark)])),
  };
}

// A mark's initial, which is the same in every replay. An I would look like a tick of the axis.
function signOf(mark) {
  return Array.from(mark)[0].toUpperCase().replace("I", "×");
}

// `page` has the level's name, the `scale` that the panels share, and what a panel can ask of the
// page: `jump(step)`, `currentStep()` and `remove(id)`.
function makePanel(entry, episode, page) {
  const parts = Object.fromEntries(["board", "caption", "trace", "transcript"].map(
    (name) => [name, html("div", { class: name })]));
  parts.transcript.tabIndex = -1;
  const remove = () => page.remove(entry.id);
  const element = html("article", { class: "panel" },
    html("div", { class: "stage" },
      html("header", {},
        html("div", {},
          html("h2", {}, entry.label), " ",
          html("span", { class: entry.won ? "outcome won" : "outcome" }, entry.outcome),
          entry.mock && html("span", { class: "flag" }, "mock")),
        html("button", { class: "remove", "aria-label": `Remove ${entry.label}`, click: remove }, "×"),
        episode.problem && html("p", { class: "note" }, `Not scored: ${episode.problem}`),
        episode.note && html("p", { class: "note" }, episode.note)),
      parts.board, parts.caption),
    html("div", { class: "detail", "data-label": entry.label },
      html("div", {}, parts.trace, html("div", { class: "marks" }, markButtons(episode, page))),
      html("div", {}, parts.transcript,
        episode.metrics.length > 0 && html("details", {},
          html("summary", {}, "Metrics of the episode"), drawFacts(episode.metrics)),
        drawEpisodeText(episode, page.name, entry.label))));
  const opened = new Set(episode.drawn ? ["Reply"] : ["Answer", "Prompt", "Reply"]);
  return { entry, episode, page, element, opened, ...parts, step: null, turn: null };
}

// A button for each kind of mark. It jumps to the next one, and round to the first.
function markButtons({ frames }, page) {
  return [...page.scale.signs].map(([mark, sign]) => {
    const steps = frames.flatMap((frame, step) => (frame.mark === mark ? [step] : []));
    const click = () => page.jump(steps.find((step) => step > page.currentStep()) ?? steps[0]);
    return steps.length > 0 && html("button", { click },
      html("span", { class: "mark", "aria-hidden": "true" }, `${sign} `),
      steps.length > 1 ? `Next ${mark} (${steps.length})` : `Go to ${mark}`);
  });
}

function showStep(panel, asked) {
  const { episode, page } = panel;
  const step = Math.min(asked, episode.frames.length - 1);
  if (step === panel.step) return;
  panel.step = step;
  const frame = episode.frames[step];
  if (frame.rows) panel.board.replaceChildren(drawPicture(frame.rows, episode.looks[frame.look], frame.caption));
  else panel.board.replaceChildren(...(frame.text ? [html("pre", { tabindex: 0 }, frame.text)] : []));
  panel.caption.replaceChildren(html("p", { hidden: !episode.drawn },
    frame.mark && html("strong", { class: "mark" }, `${frame.mark} `),
    frame.caption,
    step > 0 && step === episode.frames.length - 1 && html("span", { class: "flag plain" }, "end")));
  if (episode.frames.some((each) => Number.isFinite(each.value))) {
    panel.trace.replaceChildren(
      html("p", { class: "note" }, `${episode.value_label || "value"}: `,
        html("strong", {}, Number.isFinite(frame.value) ? number(frame.value) : "none")),
      drawLine(episode, page.scale, step, page.jump));
  }
  showTurn(panel, Math.max(1, frame.turn));
}

async function showTurn(panel, turn) {
  if (turn === panel.turn) return;
  panel.turn = turn;
  const children = await drawTurn(panel.episode, turn, panel.opened)
    .catch((error) => [html("p", { class: "note" }, error.message)]);
  if (turn === panel.turn) replaceKeepingFocus(panel.transcript, children);
}

// Focus moves to the same kind of section in the new turn, or else stays on the transcript.
function replaceKeepingFocus(transcript, children) {
  const focused = transcript.contains(document.activeElement) && document.activeElement;
  const title = focused && focused.closest("[data-section]")?.dataset.section;
  transcript.replaceChildren(...children);
  if (!focused) return;
  const same = transcript.querySelector(`[data-section="${title}"] > ${focused.localName}`);
  (same ?? transcript).focus({ preventScroll: true });
}

// The replay page. Its address holds all of its state: #level=ID&show=ID,ID&step=N
"use strict";

const MAX_PANELS = 4;
const MARK_SIGNS = ["▲", "✖", "◆", "■", "★"];
const PLAY_MILLISECONDS = 350;

const byId = (id) => document.getElementById(id);
let view = null; // what is on show: the level, its panels, their shared scale and the step
let timer = null;

function address(ids, step) {
  return `#level=${view.id}&show=${ids.join(",")}${step === undefined ? "" : `&step=${step}`}`;
}

function shownIds() {
  return view.panels.map((panel) => panel.entry.id);
}

async function openAddress() {
  pause();
  const { hash } = location;
  const asked = new URLSearchParams(hash.slice(1));
  const id = asked.get("level") ?? "";
  if (!/^[0-9a-f]+$/.test(id)) throw new Error("Choose an episode from the grid on a tier's page.");
  const level = await load(`level-${id}.js`);
  const ids = asked.get("show")?.split(",") ?? defaultIds(level);
  const entries = [...new Set(ids)].slice(0, MAX_PANELS)
    .map((each) => level.episodes.find((entry) => entry.id === each));
  if (entries.includes(undefined)) throw new Error("That episode is not in this report.");
  const episodes = await Promise.all(entries.map((entry) => load(entry.file)));
  if (hash !== location.hash) return;
  view = { id, level, scale: sharedScale(episodes), step: 0 };
  view.panels = entries.map((entry, index) => makePanel(entry, episodes[index]));
  drawPage(episodes);
  // With one step there is nothing to play through, so open on the answer.
  const opening = view.scale.last === 1 && episodes.every((each) => each.turns.length < 2) ? 1 : 0;
  goTo(Number.parseInt(asked.get("step") ?? opening, 10) || 0);
}

function defaultIds(level) {
  const firsts = level.episodes.filter((entry) => entry.first);
  return (firsts.length ? firsts : level.episodes).map((entry) => entry.id);
}

function sharedScale(episodes) {
  const frames = episodes.flatMap((episode) => episode.frames);
  const values = frames.map((frame) => frame.value).filter(Number.isFinite);
  const marks = [...new Set(frames.map((frame) => frame.mark).filter(Boolean))];
  return {
    last: Math.max(...episodes.map((episode) => episode.frames.length - 1)),
    low: values.reduce((a, b) => Math.min(a, b), 0),
    high: values.reduce((a, b) => Math.max(a, b), 0),
    signs: new Map(marks.map((mark, index) => [mark, MARK_SIGNS[index % MARK_SIGNS.length]])),
  };
}

function drawPage(episodes) {
  const { level, panels, scale } = view;
  document.title = `${level.name} · replay · puzzlebench`;
  byId("crumbs").replaceChildren(...level.crumbs.flatMap(
    ([name, href]) => [html(href ? "a" : "span", { href }, name), " / "]));
  byId("name").textContent = level.name;
  byId("title").textContent = level.title;
  byId("problem").hidden = true;
  byId("viewer").hidden = false;
  byId("slider").max = scale.last;
  byId("legend").replaceChildren(...drawLegend(episodes));
  byId("panels").dataset.count = panels.length;
  byId("panels").replaceChildren(...panels.map((panel) => panel.element));
  const others = level.episodes.filter((entry) => !shownIds().includes(entry.id));
  const full = panels.length >= MAX_PANELS;
  byId("add").disabled = full || !others.length;
  byId("add").replaceChildren(
    html("option", { value: "" }, full ? "Four at most: remove one" : "Add side by side…"),
    ...others.map((entry) => html("option", { value: entry.id }, `${entry.label}: ${entry.outcome}`)));
}

function makePanel(entry, episode) {
  const parts = Object.fromEntries(["board", "caption", "trace", "transcript"].map(
    (name) => [name, html("div", { class: name })]));
  const remove = () => { location.hash = address(shownIds().filter((id) => id !== entry.id), view.step); };
  const element = html("article", { class: "panel" },
    html("header", {},
      html("h2", {}, entry.label),
      html("button", { class: "remove", "aria-label": `Remove ${entry.label}`, click: remove }, "×"),
      html("p", {},
        html("span", { class: entry.won ? "outcome won" : "outcome" }, entry.outcome),
        entry.mock && html("span", { class: "flag" }, "mock")),
      episode.problem && html("p", { class: "note" }, `Not scored: ${episode.problem}`),
      episode.note && html("p", { class: "note" }, episode.note)),
    parts.board, parts.caption, parts.trace,
    html("div", { class: "marks" }, markButtons(episode)),
    html("div", {}, parts.transcript, episode.metrics.length > 0 && html("details", {},
      html("summary", {}, "Metrics of the episode"), drawFacts(episode.metrics)),
    drawEpisodeText(episode, view.level.name)));
  const opened = new Set(episode.looks.length ? ["Reply"] : ["Answer", "Prompt", "Reply"]);
  return { entry, episode, element, opened, ...parts, step: null, turn: null };
}

// A button for each kind of mark. It jumps to the next one, and round to the first.
function markButtons({ frames }) {
  return [...view.scale.signs].map(([mark, sign]) => {
    const steps = frames.flatMap((frame, step) => (frame.mark === mark ? [step] : []));
    const click = () => jump(steps.find((step) => step > view.step) ?? steps[0]);
    return steps.length > 0 && html("button", { click },
      html("span", { class: "mark", "aria-hidden": "true" }, `${sign} `),
      steps.length > 1 ? `Next ${mark} (${steps.length})` : `Go to ${mark}`);
  });
}

function showStep(panel) {
  const { episode } = panel;
  const step = Math.min(view.step, episode.frames.length - 1);
  if (step === panel.step) return;
  panel.step = step;
  const frame = episode.frames[step];
  if (frame.rows) panel.board.replaceChildren(drawPicture(frame.rows, episode.looks[frame.look], frame.caption));
  panel.caption.replaceChildren(html("p", {},
    frame.mark && html("strong", { class: "mark" }, `${frame.mark} `),
    frame.caption,
    step > 0 && step === episode.frames.length - 1 && html("span", { class: "flag plain" }, "end")));
  if (episode.frames.some((each) => Number.isFinite(each.value))) {
    panel.trace.replaceChildren(
      html("p", { class: "note" }, `${episode.value_label || "value"}: `,
        html("strong", {}, Number.isFinite(frame.value) ? number(frame.value) : "none")),
      drawLine(episode, view.scale, step, jump));
  }
  showTurn(panel, Math.max(1, frame.turn));
}

async function showTurn(panel, turn) {
  if (turn === panel.turn) return;
  panel.turn = turn;
  const children = await drawTurn(panel.episode, turn, panel.opened)
    .catch((error) => [html("p", { class: "note" }, error.message)]);
  if (turn === panel.turn) panel.transcript.replaceChildren(...children);
}

function goTo(step) {
  view.step = Math.max(0, Math.min(step, view.scale.last));
  byId("slider").value = view.step;
  // Pictures open on the start, step 0; text opens on the first turn.
  byId("position").textContent = view.panels.some((panel) => panel.episode.looks.length)
    ? `Step ${view.step} of ${view.scale.last}`
    : `Turn ${view.step + 1} of ${view.scale.last + 1}`;
  view.panels.forEach(showStep);
}

// Browsers limit how often the address may change, so it follows a moment after the last step.
let addressTimer = null;

function jump(step) {
  pause();
  goTo(step);
  addressTimer = setTimeout(() => history.replaceState(null, "", address(shownIds(), view.step)), 200);
}

// The next or previous step at which any replay on show ends a turn.
function turnEnd(direction) {
  const ends = (step) => view.panels.some(
    ({ episode: { frames } }) => frames[step]?.turn !== frames[step + 1]?.turn);
  let step = view.step + direction;
  while (step > 0 && step < view.scale.last && !ends(step)) step += direction;
  return step;
}

function pause() {
  clearInterval(timer);
  clearTimeout(addressTimer);
  timer = null;
  byId("play").textContent = "Play";
}

const ACTIONS = {
  first: () => jump(0),
  back: () => jump(view.step - 1),
  forward: () => jump(view.step + 1),
  last: () => jump(view.scale.last),
  "turn-back": () => jump(turnEnd(-1)),
  "turn-forward": () => jump(turnEnd(1)),
  play() {
    if (timer) return jump(view.step);
    if (view.step === view.scale.last) goTo(0);
    byId("play").textContent = "Pause";
    const advance = () => (view.step + 1 < view.scale.last ? goTo : jump)(view.step + 1);
    timer = setInterval(advance, PLAY_MILLISECONDS);
  },
};

const KEYS = {
  Home: "first", ArrowLeft: "back", ArrowRight: "forward", End: "last",
  "[": "turn-back", "]": "turn-forward", " ": "play",
};

document.addEventListener("keydown", (event) => {
  const action = ACTIONS[KEYS[event.key]];
  const ownUse = event.target.closest(event.key === " " ? "button, summary, select, pre" : "select, pre");
  const shortcut = event.metaKey || event.altKey !== event.ctrlKey; // both at once is AltGr
  if (!view || !action || ownUse || shortcut) return;
  event.preventDefault();
  action();
});
for (const [id, action] of Object.entries(ACTIONS)) byId(id).addEventListener("click", action);
byId("slider").addEventListener("input", (event) => jump(Number(event.target.value)));
byId("add").addEventListener("change", ({ target }) => {
  location.hash = address([...shownIds(), target.value], view.step);
  target.blur();
});

function start() {
  openAddress().catch((error) => {
    view = null;
    byId("viewer").hidden = true;
    byId("problem").hidden = false;
    byId("problem").textContent = error.message;
  });
}

window.addEventListener("hashchange", start);
start();

// The replay page. Its address holds all of its state: #level=ID&show=ID,ID&step=N
"use strict";

const INDEX_FILES = 1024; // as in replays.py
const SIDE_BY_SIDE = 4;
const PLAY_MILLISECONDS = 350;
// Browsers limit how often the address may change.
const ADDRESS_MILLISECONDS = 310;
// The index keeps its names when a report is rebuilt, so it must not come from a cache.
const VISIT = Date.now();

const byId = (id) => document.getElementById(id);
let view = null; // what is on show: the level, its panels, their shared scale and the step
let playTimer = null;
let addressTimer = null;

function address(ids) {
  return `#level=${view.id}&show=${ids.join(",")}&step=${view.step}`;
}

function shownIds() {
  return view.panels.map((panel) => panel.entry.id);
}

async function loadLevel(id) {
  if (!/^[0-9a-f]+$/.test(id)) throw new Error("Choose an episode from the grid on a tier's page.");
  const levels = await load(`levels-${Number.parseInt(id.slice(0, 3), 16) % INDEX_FILES}.js?${VISIT}`);
  if (!levels[id]) throw new Error("That level is not in this report.");
  return levels[id];
}

async function openAddress() {
  pause();
  clearTimeout(addressTimer);
  addressTimer = null;
  const { hash } = location;
  const asked = new URLSearchParams(hash.slice(1));
  const id = asked.get("level") ?? "";
  const level = await loadLevel(id);
  const ids = asked.get("show")?.split(",") ?? level.episodes.map((entry) => entry.id);
  const found = [...new Set(ids)].slice(0, SIDE_BY_SIDE)
    .map((each) => level.episodes.find((entry) => entry.id === each));
  const entries = found.filter(Boolean);
  if (!entries.length) throw new Error("That episode is not in this report.");
  const episodes = await Promise.all(entries.map(async (entry) => (await load(entry.file))[entry.id]));
  if (hash !== location.hash) return;
  const scale = sharedScale(episodes);
  const page = { name: level.name, scale, jump, remove, currentStep: () => view.step };
  const panels = entries.map((entry, index) => makePanel(entry, episodes[index], page));
  view = { id, level, scale, panels, step: 0 };
  drawPage(episodes);
  const missing = found.length - entries.length;
  showProblem(missing ? `This report lacks ${counted(missing, "episode")} of that link. The rest are shown.` : "");
  // With one step there is nothing to play through, so open on the answer.
  const opening = scale.last === 1 && episodes.every((each) => each.turns.length < 2) ? 1 : 0;
  goTo(Number.parseInt(asked.get("step") ?? opening, 10) || 0);
  if (!asked.has("show")) updateAddress(); // a rebuilt report could choose other episodes
}

function showProblem(message) {
  byId("problem").hidden = !message;
  byId("problem").textContent = message;
}

function drawPage(episodes) {
  const { level, panels, scale } = view;
  const hadFocus = document.activeElement.closest("#panels, .options");
  document.title = `${level.name} · replay · puzzlebench`;
  byId("crumbs").replaceChildren(...level.crumbs.flatMap(
    ([name, href]) => [html(href ? "a" : "span", { href }, name), " / "]));
  byId("name").textContent = level.name;
  byId("title").textContent = level.title;
  byId("viewer").hidden = false;
  byId("enlarge").hidden = !episodes.some((episode) => episode.looks.length);
  byId("slider").max = scale.last;
  byId("legend").replaceChildren(...drawLegend(episodes));
  byId("panels").dataset.count = panels.length;
  byId("panels").replaceChildren(...panels.map((panel) => panel.element));
  drawChoices();
  if (hadFocus) byId(byId("add").disabled ? "slider" : "add").focus({ preventScroll: true });
}

function drawChoices() {
  const shown = shownIds();
  const others = view.level.episodes.filter((entry) => !shown.includes(entry.id));
  const full = shown.length >= SIDE_BY_SIDE;
  byId("add-chosen").hidden = true;
  byId("add").disabled = full || !others.length;
  byId("add").replaceChildren(
    html("option", { value: "" }, full ? "Four at most: remove one" : "Add side by side…"),
    ...others.map((entry) => html("option", { value: entry.id }, `${entry.label}: ${entry.outcome}`)));
}

function addChosen() {
  if (byId("add").value) location.hash = address([...shownIds(), byId("add").value]);
}

function remove(id) {
  location.hash = address(shownIds().filter((each) => each !== id));
}

function goTo(step) {
  view.step = Math.max(0, Math.min(step, view.scale.last));
  byId("slider").value = view.step;
  // A game's own steps open on the start, step 0; text opens on the first turn.
  byId("position").textContent = view.panels.some((panel) => panel.episode.drawn)
    ? `Step ${view.step} of ${view.scale.last}`
    : `Turn ${view.step + 1} of ${view.scale.last + 1}`;
  for (const panel of view.panels) showStep(panel, view.step);
}

// The address changes at once, unless it just has: then it catches up a moment later.
function updateAddress() {
  if (addressTimer) return;
  const written = address(shownIds());
  history.replaceState(null, "", written);
  addressTimer = setTimeout(() => {
    addressTimer = null;
    if (location.hash === written && address(shownIds()) !== written) updateAddress();
  }, ADDRESS_MILLISECONDS);
}

function jump(step) {
  pause();
  goTo(step);
  updateAddress();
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
  clearInterval(playTimer);
  playTimer = null;
  byId("play").textContent = "Play";
}

function advance() {
  goTo(view.step + 1);
  updateAddress();
  if (view.step === view.scale.last) pause();
}

const ACTIONS = {
  first: () => jump(0),
  back: () => jump(view.step - 1),
  forward: () => jump(view.step + 1),
  last: () => jump(view.scale.last),
  "turn-back": () => jump(turnEnd(-1)),
  "turn-forward": () => jump(turnEnd(1)),
  "add-chosen": addChosen,
  enlarge: () => byId("enlarge").setAttribute("aria-pressed", byId("panels").classList.toggle("enlarged")),
  play() {
    if (playTimer) return pause();
    if (view.step === view.scale.last) jump(0);
    byId("play").textContent = "Pause";
    playTimer = setInterval(advance, PLAY_MILLISECONDS);
  },
};

// Each key's action, and the elements that keep the key for their own use.
const KEYS = {
  ArrowLeft: ["back"], ArrowRight: ["forward"], "[": ["turn-back"], "]": ["turn-forward"],
  Home: ["first", "select, pre"], End: ["last", "select, pre"],
  " ": ["play", "button, summary, select, pre"],
};

document.addEventListener("keydown", (event) => {
  const [action, ownUse] = KEYS[event.key] ?? [];
  const shortcut = event.metaKey || event.altKey !== event.ctrlKey; // both at once is AltGr
  if (!view || !action || shortcut || event.target.closest("dialog") || (ownUse && event.target.closest(ownUse))) return;
  event.preventDefault();
  ACTIONS[action]();
});
for (const [id, action] of Object.entries(ACTIONS)) byId(id).addEventListener("click", action);
byId("slider").addEventListener("input", (event) => jump(Number(event.target.value)));

// A choice made with the mouse is added at once. Keys browse the list until Enter or "Add".
let browsing = false;
byId("add").addEventListener("keydown", (event) => {
  browsing = event.key !== "Enter";
  if (browsing || !byId("add").value) return;
  event.preventDefault();
  addChosen();
});
for (const name of ["keyup", "pointerdown", "blur"]) {
  byId("add").addEventListener(name, () => { browsing = false; });
}
byId("add").addEventListener("change", () => {
  if (browsing) byId("add-chosen").hidden = !byId("add").value;
  else addChosen();
});

function start() {
  openAddress().catch((error) => {
    view = null;
    byId("viewer").hidden = true;
    showProblem(error.message);
  });
}

window.addEventListener("hashchange", start);
start();

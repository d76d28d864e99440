// The page's address says what is on show: #tier=GAME/TIER lists levels, and &level=N plays one.
// With &practice=1 it is the practice at that level, and never the stored attempt.
"use strict";

const byId = (id) => document.getElementById(id);
const STOPPED = "The server does not answer. Start `puzzlebench play` again, and open the address that it prints.";

let offer = null; // the player's name and the tiers
let shown = null; // what is on show: its `element`, what to `focus`, and any `onKey`
let visit = 0; // rises with each change of address, so that late answers are dropped

async function ask(action, body = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${action}`, request).catch(() => { throw new Error(STOPPED); });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function addressOf(tier, level, practice) {
  const fields = Object.entries({ tier, level, practice }).filter(([, value]) => value !== undefined);
  return `#${new URLSearchParams(fields)}`;
}

function showProblem(message) {
  byId("problem").hidden = !message;
  byId("problem").textContent = message ?? "";
  if (message) byId("problem").scrollIntoView({ block: "nearest" });
}

function show(view) {
  shown = view;
  byId("view").replaceChildren(view.element);
  view.focus?.focus({ preventScroll: true });
}

// Runs a request and what follows from it. `work` is told whether its answer is still wanted.
async function whileWaiting(work) {
  const began = visit;
  const isWanted = () => began === visit;
  document.body.setAttribute("aria-busy", "true");
  try {
    await work(isWanted);
  } catch (error) {
    if (isWanted()) showProblem(error.message);
  }
  if (isWanted()) document.body.removeAttribute("aria-busy");
}

function showLevel(place, screen) {
  show(screen.review ? makeReview(place, screen) : makeLevel(place, screen));
  scrollTo(0, 0);
}

function openLevel(action, place) {
  return whileWaiting(async (isWanted) => {
    const screen = await ask(action, place);
    if (!isWanted()) return;
    if (action === "practise") history.pushState(null, "", addressOf(place.tier, place.position, 1));
    showLevel(place, screen);
  });
}

function openAddress() {
  visit += 1;
  shown = null;
  showProblem(null);
  byId("view").replaceChildren();
  whileWaiting(async (isWanted) => {
    offer ??= await ask("tiers");
    if (!isWanted()) return;
    byId("player").textContent = offer.name ?? "Practice";
    const asked = new URLSearchParams(location.hash.slice(1));
    const tier = offer.tiers.find(({ id }) => id === asked.get("tier")) ?? offer.tiers[0];
    if (asked.has("level")) {
      return openLevel("open", {
        tier: asked.get("tier"), position: Number(asked.get("level")), practice: asked.has("practice"),
      });
    }
    let levels = { size: 0, half_played: [] };
    try {
      levels = await ask("levels", { tier: tier.id });
    } finally { // the other tiers stay in reach of one that has no data
      if (isWanted()) show(makePicker(offer, tier, levels));
    }
  });
}

document.addEventListener("keydown", (event) => {
  const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z";
  const isShortcut = !isUndo && (event.ctrlKey || event.metaKey || event.altKey);
  if (!isShortcut && !event.target.closest("dialog, input, textarea")) shown?.onKey?.(event);
});
window.addEventListener("storage", () => shown?.onStorage?.());
window.addEventListener("hashchange", openAddress);
openAddress();

// A level that has ended: the results on it, and the person's play beside the optimum.
"use strict";

function resultsTable({ columns, lines }) {
  const flag = (kind) => ["mock", "person"].includes(kind) && html("span", { class: "flag" }, kind);
  return html("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": "Results on this level" },
    html("table", {},
      html("thead", {}, html("tr", {},
        html("th", { class: "name" }, "Player"), html("th", { class: "text" }, "Outcome"),
        columns.map(({ label, description }) => html("th", { title: description }, label)))),
      html("tbody", {}, lines.map((line) => html("tr", {},
        html("th", { scope: "row", class: "name" }, html("div", {}, html("bdi", {}, line.label), " ", flag(line.kind))),
        html("td", { class: "text" }, html("span", { class: line.won ? "outcome won" : "outcome" }, line.outcome)),
        line.figures.map((figure) => html("td", {}, figure)))))));
}

// The episodes side by side, and a list of the first one's steps with the game's verdict on each.
function makeReplays(name, { episodes, lines }) {
  const scale = sharedScale(episodes);
  let step = 0;
  const page = { name, scale, jump, currentStep: () => step };
  const panels = episodes.map((episode, index) => makePanel(lines[index], episode, page));
  const slider = html("input", {
    type: "range", min: 0, max: scale.last, "aria-label": "Step", input: () => jump(slider.valueAsNumber),
  });
  const position = html("span", { id: "position", "aria-live": "polite" });
  const [own] = episodes;
  const items = own.frames.map((frame, index) => html("li", { click: () => jump(index) },
    frame.mark && html("strong", { class: "mark" }, `${frame.mark} `),
    frame.caption || (frame.turn ? `Turn ${frame.turn}: ${own.turns[frame.turn - 1]?.answer ?? "none"}` : "Start")));
  const list = html("ol", { class: "steps", tabindex: 0, "aria-label": "Your steps" }, items);

  function jump(to) {
    step = Math.max(0, Math.min(to, scale.last));
    slider.value = step;
    position.textContent = `Step ${step} of ${scale.last}`;
    for (const panel of panels) showStep(panel, step);
    const current = items[Math.min(step, items.length - 1)];
    for (const item of items) item.classList.toggle("current", item === current);
    list.scrollTop = current.offsetTop - list.clientHeight / 2;
  }

  jump(own.frames.length - 1);
  const element = html("div", {},
    html("div", { class: "controls" },
      html("button", { "aria-label": "Previous step", click: () => jump(step - 1) }, "‹"),
      html("button", { "aria-label": "Next step", click: () => jump(step + 1) }, "›"),
      slider, position),
    html("div", { class: "replays" },
      html("div", { id: "panels", "data-count": 2 }, panels.map((panel) => panel.element)), list),
    html("ul", { id: "legend", class: "key" }, drawLegend(episodes)));
  requestAnimationFrame(() => jump(step)); // the list can scroll only once it is on the page
  return { element, move: (by) => jump(step + by) };
}

function makeReview(place, screen) {
  const { review } = screen;
  const replays = makeReplays(screen.name, review);
  const [own] = review.lines;
  const verdict = html("h2", { class: own.won ? "ending won" : "ending", tabindex: -1 },
    review.gave_up ? "You gave up" : own.outcome);
  Sketch.forget(screen);
  const element = html("div", { class: "review" },
    levelHeading(place, screen),
    html("div", { class: "buttons" }, verdict,
      screen.has_next && html("a", { class: "primary", href: addressOf(place.tier, place.position + 1) }, "Next level"),
      html("button", { click: () => openLevel("practise", { ...place, practice: true }) }, "Practise this level"),
      html("a", { href: addressOf(place.tier) }, "All levels")),
    review.title && html("p", { class: "note" }, review.title),
    resultsTable(review),
    review.lines.length === review.episodes.length && html("p", { class: "note" }, "No model has played this level yet."),
    html("h3", {}, "Move by move"),
    replays.element);
  return {
    element,
    focus: verdict,
    onKey({ key, target }) {
      if (!target.closest(".scroll")) replays.move({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? 0);
    },
  };
}

// api.Arrows: arrow keys, buttons and swipes.
"use strict";

const ARROW_SIGNS = { up: "↑", left: "←", down: "↓", right: "→" };
const SHORTEST_SWIPE = 24; // pixels

function makeArrows(send) {
  const board = new Board("The board");
  const legend = html("ul", { id: "legend", class: "key" });
  let replies = null;
  let from = null;
  board.onDrag({
    begin(event) { from = event; },
    end(event) {
      const [across, down] = [event.clientX - from.clientX, event.clientY - from.clientY];
      const [long, short] = [Math.abs(across), Math.abs(down)].sort((a, b) => b - a);
      // A move cannot be undone, so a slanting swipe is not guessed at.
      if (long < SHORTEST_SWIPE || long < 1.5 * short) return;
      if (long === Math.abs(across)) send(across > 0 ? replies.right : replies.left);
      else send(down > 0 ? replies.down : replies.up);
    },
  });
  const buttons = Object.entries(ARROW_SIGNS).map(([name, sign]) => html("button",
    { class: name, "aria-label": `Move ${name}`, click: () => send(replies[name]) }, sign));
  return {
    stage: html("div", { class: "room" }, board.element),
    tools: [html("div", { class: "pad" }, buttons), legend],
    help: "Use the arrow keys or the buttons, or swipe across the board.",
    focus: board.element,
    keepsQuickReplies: true,
    update(screen) {
      replies = screen.controls;
      board.draw(screen.rows, screen.look);
      legend.replaceChildren(...pictureLegend(screen));
    },
    onKey(event) {
      if (!(event.key in DIRECTIONS)) return;
      event.preventDefault();
      if (!event.repeat) send(replies[event.key.slice("Arrow".length).toLowerCase()]);
    },
  };
}

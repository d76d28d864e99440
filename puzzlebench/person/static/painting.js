// api.Painting: fill cells or cross them out, and then answer with a confidence.
"use strict";

const [BLANK, FILL, CROSS] = [".", "#", "x"];
const MARK_NAMES = { [BLANK]: "blank", [FILL]: "filled", [CROSS]: "crossed" };
const CROSS_TILE = { fill: "blank", shape: "cross", ink: "grey" };
const MOST_UNDOS = 200;
const BLOCK = 5; // cells between the heavier lines

function withStorage(use) {
  try {
    use();
  } catch {
    // A browser may refuse storage. The marks then last as long as the page.
  }
}

// The marks on a grid, and the grids before them. Those of a first attempt are shared by all tabs
// and outlast a restart. Those of practice outlast a reload.
class Sketch {
  constructor({ key, turn, rows, is_stored: isStored }) {
    this.storage = () => (isStored ? localStorage : sessionStorage);
    this.key = `puzzlebench/${key}/${turn}`;
    this.earlier = [];
    this.rows = rows.map((row) => Array.from(row, () => BLANK));
    this.catchUp();
  }

  // Once an attempt has ended, so that another starts on a blank grid.
  static forget({ key, is_stored: isStored }) {
    withStorage(() => {
      const storage = isStored ? localStorage : sessionStorage;
      for (const name of Object.keys(storage)) if (name.includes(key)) storage.removeItem(name);
    });
  }

  // Takes in what another tab has marked.
  catchUp() {
    withStorage(() => {
      this.rows = JSON.parse(this.storage().getItem(this.key)) ?? this.rows;
      this.earlier = JSON.parse(this.storage().getItem(`${this.key}/earlier`)) ?? this.earlier;
    });
  }

  // The rows with a straight line marked, from one cell as far as another's row or column.
  withLine([row, column], [toRow, toColumn], mark) {
    const isAcross = Math.abs(toColumn - column) >= Math.abs(toRow - row);
    const between = (value, a, b) => Math.min(a, b) <= value && value <= Math.max(a, b);
    const isOnLine = (r, c) => (isAcross ? r === row && between(c, column, toColumn) : c === column && between(r, row, toRow));
    return this.rows.map((marks, r) => marks.map((old, c) => (isOnLine(r, c) ? mark : old)));
  }

  // Marking a cell a second time clears it.
  toggled([row, column], mark) {
    return this.rows[row][column] === mark ? BLANK : mark;
  }

  change(rows) {
    this.earlier = [...this.earlier, this.rows.map((marks) => marks.join(""))].slice(-MOST_UNDOS);
    this.keep(rows);
  }

  undo() {
    this.catchUp();
    this.keep(this.earlier.pop()?.map((row) => Array.from(row)) ?? this.rows);
  }

  keep(rows) {
    this.rows = rows;
    withStorage(() => {
      try {
        this.storage().setItem(this.key, JSON.stringify(rows));
        this.storage().setItem(`${this.key}/earlier`, JSON.stringify(this.earlier));
      } catch { // it is full, and what it holds must not be caught up with
        for (const name of [this.key, `${this.key}/earlier`]) this.storage().removeItem(name);
      }
    });
  }
}

function blockLines(board) {
  const [height, width] = [board.rows.length, board.rows[0].length];
  const edges = (length) => [...Array(length + 1).keys()].filter((at) => at % BLOCK === 0 || at === length);
  const line = (from, to) => `M${board.corner(from)}L${board.corner(to)}`;
  const lines = [
    ...edges(height).map((row) => line([row, 0], [row, width])),
    ...edges(width).map((column) => line([0, column], [height, column])),
  ];
  return svg("path", { class: "blocks", d: lines.join("") });
}

async function askConfidence() {
  const input = html("input", { type: "number", min: 0, max: 100, step: "any", required: "", inputmode: "decimal" });
  const question = html("label", {}, "The chance that your whole grid is right, from 0 to 100: ", input);
  return await askInDialog("How sure are you?", question, { Answer: "yes" }) ? input.valueAsNumber : null;
}

function makePainting(send) {
  const board = new Board("The grid");
  let [controls, sketch, stroke] = [null, null, null];
  let tool = FILL;

  function drawMarks(rows = sketch.rows) {
    const tiles = { [FILL]: board.look.tiles[controls.filled], [CROSS]: CROSS_TILE };
    const [row, column] = board.cursor;
    board.overlay.replaceChildren(svg("g", {},
      rows.flatMap((marks, r) => marks.map((mark, c) => mark in tiles && drawTile(tiles[mark], ...board.corner([r, c])))),
      blockLines(board), board.outline(board.cursor, "cursor")));
    board.spoken.textContent = `Row ${row + 1}, column ${column + 1}: ${MARK_NAMES[rows[row][column]]}`;
  }

  // A tab that was asleep may not have heard of the other tabs' marks.
  function catchUp() {
    sketch.catchUp();
    drawMarks();
  }

  function undo() {
    sketch.undo();
    drawMarks();
  }

  function markCursor(mark) {
    sketch.change(sketch.withLine(board.cursor, board.cursor, mark));
  }

  async function finish() {
    const confidence = await askConfidence();
    catchUp();
    const grid = sketch.rows.map((marks) => marks.map((mark) => (mark === FILL ? controls.filled : controls.empty)).join(""));
    if (confidence !== null) send(JSON.stringify({ grid, confidence }));
  }

  const stroked = (event) => sketch.withLine(board.cursor, board.nearest(board.cellOf(event)), stroke);
  board.element.addEventListener("contextmenu", (event) => event.preventDefault());
  board.onDrag({
    begin(event) {
      const cell = board.cellOf(event);
      if (!board.has(cell)) return false;
      sketch.catchUp();
      board.cursor = cell;
      stroke = sketch.toggled(cell, event.button === 2 ? CROSS : tool);
      drawMarks(stroked(event));
    },
    move: (event) => drawMarks(stroked(event)),
    end(event) {
      sketch.change(stroked(event));
      drawMarks();
    },
    cancel: () => drawMarks(),
  });
  board.onKey(({ key, shiftKey }) => {
    const mark = { " ": FILL, x: CROSS }[key.toLowerCase()];
    sketch.catchUp();
    if (key in DIRECTIONS) {
      const behind = sketch.rows[board.cursor[0]][board.cursor[1]];
      board.moveCursor(DIRECTIONS[key]);
      if (shiftKey) markCursor(behind);
    } else if (mark) markCursor(sketch.toggled(board.cursor, mark));
    else if (key === "Enter") finish();
    else return false;
    drawMarks();
    board.overlay.querySelector(".cursor").scrollIntoView({ block: "nearest", inline: "nearest" });
  });

  const toolButtons = [["■ Fill", FILL], ["✕ Cross", CROSS]].map(([label, mark]) => html("button", {
    "aria-pressed": String(mark === tool),
    click(event) {
      tool = mark;
      for (const button of toolButtons) button.ariaPressed = String(button === event.currentTarget);
    },
  }, label));
  return {
    stage: html("div", { class: "room" }, board.element),
    tools: html("div", { class: "buttons" }, toolButtons,
      html("button", { click: undo }, "Undo"),
      html("button", { class: "primary", click: finish }, "Finish…")),
    help: "Click or drag to mark cells, and do so again to clear them. A blank cell counts as empty. A large grid scrolls by its clues.",
    keys: "The right button crosses cells out. With the keyboard, the arrow keys move, Space fills, X crosses, Shift with an arrow repeats a mark, U or Ctrl-Z undoes and Enter finishes.",
    focus: board.element,
    onStorage: catchUp,
    onKey({ key, ctrlKey, metaKey }) {
      if (key.toLowerCase() === (ctrlKey || metaKey ? "z" : "u")) undo();
    },
    update(screen) {
      ({ controls } = screen);
      sketch = new Sketch(screen);
      board.draw(screen.rows, screen.look);
      drawMarks();
    },
  };
}

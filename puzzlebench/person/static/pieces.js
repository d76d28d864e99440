// api.Pieces: click a piece and then a cell, drag it there, or do the same with the keyboard.
"use strict";

function makePieces(send) {
  const board = new Board("The board");
  let controls = null;
  let picked = null;
  let wasPicked = false; // before the press that is under way, so that a second click lets go

  const nameOf = ([row, column]) => controls.cells[row][column];
  const tileAt = ([row, column]) => board.look.tiles[board.rows[row][column]];
  const isMovable = (cell) => controls.movable.includes(nameOf(cell));

  function drawMarks(draggedTo) {
    const { cursor } = board;
    board.overlay.replaceChildren(svg("g", {},
      picked && board.outline(picked, "picked"),
      board.outline(cursor, "cursor"),
      draggedTo && drawTile(tileAt(picked), draggedTo.x - CELL / 2, draggedTo.y - CELL / 2)));
    board.spoken.textContent = [nameOf(cursor), tileAt(cursor)?.meaning, sameCell(cursor, picked) && "picked up"]
      .filter(Boolean).join(", ");
  }

  async function moveTo(cell) {
    const move = nameOf(picked) + nameOf(cell);
    const choices = controls.choices[move];
    picked = null;
    drawMarks();
    if (controls.moves && !controls.moves.includes(move)) return; // it is only put down
    const chosen = choices ? await askInDialog("Which piece?", null, choices) : move;
    if (chosen) send(JSON.stringify({ move: chosen }));
  }

  function choose(cell) {
    if (picked && !isMovable(cell)) return moveTo(cell);
    picked = isMovable(cell) && !sameCell(cell, picked) ? cell : null;
    drawMarks();
  }

  board.onDrag({
    begin(event) {
      const cell = board.cellOf(event);
      if (event.button !== 0 || !board.has(cell)) return false;
      board.cursor = cell;
      wasPicked = sameCell(cell, picked);
      if (isMovable(cell)) picked = cell;
      drawMarks();
    },
    move(event) {
      if (sameCell(board.cursor, picked)) drawMarks(board.pointOf(event));
    },
    end(event) {
      const cell = board.cellOf(event);
      const isJustPicked = sameCell(cell, picked) && !wasPicked;
      if (board.has(cell) && !isJustPicked) choose(cell);
      else drawMarks();
    },
    cancel: () => drawMarks(),
  });
  board.onKey(({ key }) => {
    if (key in DIRECTIONS) board.moveCursor(DIRECTIONS[key]);
    else if (key === "Enter" || key === " ") choose(board.cursor);
    else if (key === "Escape") picked = null;
    else return false;
    drawMarks();
  });
  return {
    stage: html("div", { class: "room" }, board.element),
    help: "Drag a piece, or click it and then its new square. A square that it could never reach puts it back.",
    keys: "With the keyboard, the arrow keys move the cursor, and Enter picks a piece up and puts it down.",
    focus: board.element,
    update(screen) {
      ({ controls } = screen);
      picked = null;
      board.draw(screen.rows, screen.look);
      drawMarks();
    },
  };
}

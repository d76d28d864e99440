// A game's picture that can be pointed at, with a cursor for the keyboard. A cell is [row, column].
"use strict";

const DIRECTIONS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const LARGEST_CELL = 76; // pixels

const sameCell = (a, b) => Boolean(a && b) && a[0] === b[0] && a[1] === b[1];

class Board {
  constructor(label) {
    this.picture = html("div", { class: "sheet" });
    this.spoken = html("p", { class: "spoken", "aria-live": "polite" });
    this.element = html("div", { class: "surface", tabindex: 0, role: "application", "aria-label": label },
      this.picture, this.spoken);
    this.cursor = [0, 0];
  }

  draw(rows, look) {
    this.rows = rows.map((row) => Array.from(row));
    this.look = look;
    this.margins = labelMargins(look);
    this.overlay = svg("g");
    const drawn = drawPicture(rows, look);
    drawn.append(this.overlay);
    const { left, top } = this.margins;
    const { width, height } = drawn.viewBox.baseVal;
    const sizes = { left, top, width, height, largest: LARGEST_CELL / CELL };
    for (const [name, size] of Object.entries(sizes)) this.element.style.setProperty(`--${name}`, size);
    // The labels get pictures of their own, which stay in view while a large board scrolls.
    const strip = (side, viewBox) => svg("svg", { class: `picture strip ${side}`, viewBox, "aria-hidden": "true" },
      [...drawn.querySelectorAll(`.label.${side}`)]);
    const strips = [
      html("div", { class: "strip corner" }),
      strip("above", `${left - 1} -1 ${width - left} ${top}`),
      strip("beside", `-1 ${top - 1} ${left} ${height - top}`),
    ];
    drawn.setAttribute("viewBox", `${left - 1} ${top - 1} ${width - left} ${height - top}`);
    drawn.classList.add("cells");
    this.picture.replaceChildren(drawn, ...strips);
  }

  corner([row, column]) {
    return [this.margins.left + column * CELL, this.margins.top + row * CELL];
  }

  outline(cell, kind) {
    const [x, y] = this.corner(cell);
    return svg("rect", { class: kind, x: x + 1, y: y + 1, width: CELL - 2, height: CELL - 2 });
  }

  // In the picture's own units.
  pointOf(event) {
    return new DOMPoint(event.clientX, event.clientY).matrixTransform(this.overlay.getScreenCTM().inverse());
  }

  // The cell under the pointer, which may lie off the board.
  cellOf(event) {
    const { x, y } = this.pointOf(event);
    return [Math.floor((y - this.margins.top) / CELL), Math.floor((x - this.margins.left) / CELL)];
  }

  nearest([row, column]) {
    const within = (value, length) => Math.max(0, Math.min(value, length - 1));
    return [within(row, this.rows.length), within(column, this.rows[0].length)];
  }

  has(cell) {
    return sameCell(cell, this.nearest(cell));
  }

  moveCursor([down, across]) {
    this.cursor = this.nearest([this.cursor[0] + down, this.cursor[1] + across]);
  }

  // Follows one pointer from press to release. `begin` may refuse it by returning false. A second
  // finger cancels it, so that a pinch changes nothing.
  onDrag({ begin, move, end, cancel }) {
    const { element } = this;
    let held = null;
    const ifHeld = (act, isLast) => (event) => {
      if (event.pointerId !== held) return;
      if (isLast) held = null;
      act?.(event);
    };
    element.addEventListener("pointerdown", (event) => {
      if (held !== null) cancel?.();
      held = event.isPrimary && event.target.closest(".cells") && begin(event) !== false ? event.pointerId : null;
      if (held !== null) element.setPointerCapture(held);
    });
    element.addEventListener("pointermove", ifHeld(move, false));
    // Chromium would take a quick drag for a fling, and the next tap for no more than its end.
    element.addEventListener("touchmove", (event) => held === null || event.preventDefault(), { passive: false });
    element.addEventListener("pointerup", ifHeld(end, true));
    element.addEventListener("pointercancel", ifHeld(cancel, true));
  }

  // The cursor is hidden from someone who is using a mouse or a finger.
  onKey(act) {
    this.element.addEventListener("pointerdown", () => this.element.classList.remove("by-keys"));
    this.element.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey || act(event) === false) return;
      event.preventDefault();
      this.element.classList.add("by-keys");
    });
  }
}

function pictureLegend({ rows, look }) {
  return drawLegend([{ frames: [{ rows, look: 0 }], looks: [look] }]);
}

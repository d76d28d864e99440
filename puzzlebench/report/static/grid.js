// The grid of outcomes is one tab stop, and the arrow keys move between its links.
"use strict";

function nameSquares(grid) {
  const headings = [...grid.tHead.rows[0].cells];
  for (const link of grid.tHead.querySelectorAll("a[href]")) {
    link.setAttribute("aria-label", `${link.parentElement.dataset.level}, side by side`);
  }
  for (const row of grid.tBodies[0].rows) {
    const name = row.cells[0].dataset.sort;
    [...row.cells].forEach((cell, index) => {
      for (const link of cell.querySelectorAll("a[href]")) {
        link.setAttribute("aria-label", `${name} on ${headings[index].dataset.level}: ${link.title}`);
      }
    });
  }
}

function neighbour(grid, link, key) {
  const cell = link.parentElement;
  const inRow = [...cell.parentElement.querySelectorAll("a[href]")];
  const inColumn = [...grid.rows]
    .map((row) => row.cells[cell.cellIndex].querySelector("a[href]")).filter(Boolean);
  const across = inRow.indexOf(link);
  const down = inColumn.findIndex((other) => other.parentElement === cell);
  return {
    ArrowLeft: inRow[across - 1] ?? link, ArrowRight: inRow[across + 1] ?? link,
    ArrowUp: inColumn[down - 1] ?? link, ArrowDown: inColumn[down + 1] ?? link,
    Home: inRow[0], End: inRow.at(-1),
  }[key];
}

for (const grid of document.querySelectorAll(".grid:has(a[href])")) {
  const links = grid.querySelectorAll("a[href]");
  let [stop] = links;
  for (const link of links) link.tabIndex = link === stop ? 0 : -1;
  nameSquares(grid);
  grid.addEventListener("focusin", ({ target }) => {
    stop.tabIndex = -1;
    stop = target;
    stop.tabIndex = 0;
  });
  grid.addEventListener("keydown", (event) => {
    const next = !event.altKey && !event.metaKey && neighbour(grid, event.target, event.key);
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
}

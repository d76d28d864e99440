// Sorting, filtering and choice of columns in tables, and the choice of two rows to compare.
"use strict";

function sortBy(heading, order) {
  const table = heading.closest("table");
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  const value = (row) => row.cells[heading.cellIndex].dataset.sort;
  const compare = "text" in heading.dataset
    ? (a, b) => a.localeCompare(b, "en", { numeric: true })
    : (a, b) => a - b;
  // Ties keep the order that the page began with, so that one heading and order restore the table.
  table.firstOrder ??= [...table.tBodies[0].rows];
  const rows = table.firstOrder;
  const known = rows.filter((row) => value(row) !== undefined)
    .sort((a, b) => compare(value(a), value(b)) * (order === "ascending" ? 1 : -1));
  table.tBodies[0].append(...known, ...rows.filter((row) => value(row) === undefined));
}

// A row stays if its name and marks hold every word. Anchors always stay.
function filterBy(input) {
  const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
  const section = input.closest("section");
  const rows = [...section.querySelectorAll("tr[data-filter]")];
  for (const row of rows) {
    row.hidden = !words.every((word) => row.dataset.filter.toLowerCase().includes(word));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  section.querySelector("output").textContent = `${words.length ? `${shown} of ` : ""}${rows.length} rows`;
}

function showColumn(box) {
  const section = box.closest("section");
  const heading = section.querySelector(`th[data-column="${box.dataset.column}"]`);
  for (const row of heading.closest("table").rows) row.cells[heading.cellIndex].hidden = !box.checked;
}

// "Show all" ticks every column's box, and is itself ticked while they all are.
function linkColumnBoxes(changed) {
  const tools = changed.closest(".tools");
  const all = tools.querySelector("[data-all]");
  const boxes = [...tools.querySelectorAll("[data-column]")];
  if (changed === all) for (const box of boxes) box.checked = all.checked;
  all.checked = boxes.every((box) => box.checked);
}

// The data hold each pair once, upper row first. report/tables.py describes them.
function findingOf(box, first, second) {
  const [upper, lower] = [first, second].map((select) => select.selectedIndex).sort((a, b) => a - b);
  if (upper === lower || upper < 0) return ["Choose two different rows.", ""];
  const finding = box.findings[box.pairs[upper][lower - upper - 1]];
  if (!finding) return ["These rows have no level in common.", ""];
  let [sentence, a, b, difference, low, high, ending] = finding.map((index) => box.texts[index]);
  if (first.selectedIndex === lower) {
    const negated = (text) => text.replace(/^[+-]/, (sign) => (sign === "+" ? "-" : "+"));
    [a, b, difference, low, high] = [b, a, negated(difference), negated(high), negated(low)];
  }
  const interval = low ? ` (95% interval ${low} to ${high})` : "";
  return [
    sentence.replace(/\{([ab])\}/g, (_, side) => box.labels[side === "a" ? upper : lower]),
    `${box.column}: ${a} for row ${first.value} and ${b} for row ${second.value}, a difference of ${difference}${interval}; ${ending}`,
  ];
}

function showFinding(section) {
  section.box ??= JSON.parse(section.querySelector("script").textContent);
  const [sentence, figures] = findingOf(section.box, ...section.querySelectorAll("select"));
  for (const select of section.querySelectorAll("select")) {
    select.nextElementSibling.textContent = select.selectedOptions[0]?.text ?? "";
  }
  section.querySelector(".finding strong").textContent = sentence;
  section.querySelector(".finding small").textContent = figures;
}

// A table fades out where it goes on, since some systems hide scroll bars.
function markOverflow(box) {
  box.classList.toggle("wider", box.scrollLeft + box.clientWidth < box.scrollWidth - 2);
  box.classList.toggle("taller", box.scrollTop + box.clientHeight < box.scrollHeight - 2);
}

// On a phone each row is a card, in which every figure needs its heading beside it.
function labelCells(table) {
  const labels = [...table.tHead.rows[0].cells].map((cell) => (cell.lastElementChild ?? cell).textContent);
  for (const row of table.querySelectorAll("tbody tr")) {
    labels.forEach((label, index) => { row.cells[index].dataset.label = label; });
  }
}

// The page keeps the reader's choices in the history entry. A browser would restore the controls
// alone after Back, and leave the tables and the finding as they first were.
const controls = [...document.querySelectorAll(".tools input, .tools select")];
const headings = [...document.querySelectorAll("th[data-first]")];
const stateOf = (control) => (control.type === "checkbox" ? "checked" : "value");

function saveChoices() {
  const choices = controls.map((control) => control[stateOf(control)]);
  history.replaceState({ choices, orders: headings.map((heading) => heading.getAttribute("aria-sort")) }, "");
}

function applyChoices() {
  document.querySelectorAll("input[type=search]").forEach(filterBy);
  document.querySelectorAll("input[data-column]").forEach(showColumn);
  document.querySelectorAll("#compare").forEach(showFinding);
  document.querySelectorAll(".scroll").forEach(markOverflow);
}

if (history.state?.choices?.length === controls.length && history.state.orders.length === headings.length) {
  const { choices, orders } = history.state;
  controls.forEach((control, index) => { control[stateOf(control)] = choices[index]; });
  headings.forEach((heading, index) => orders[index] && sortBy(heading, orders[index]));
}
for (const control of controls) {
  control.addEventListener("input", () => {
    if (control.type === "checkbox") linkColumnBoxes(control);
    applyChoices();
    saveChoices();
  });
}
window.addEventListener("hashchange", saveChoices);
for (const box of document.querySelectorAll(".scroll")) {
  box.addEventListener("scroll", () => markOverflow(box));
  new ResizeObserver(() => markOverflow(box)).observe(box);
}
for (const heading of headings) {
  heading.addEventListener("click", () => {
    const turned = { ascending: "descending", descending: "ascending" };
    sortBy(heading, turned[heading.getAttribute("aria-sort")] ?? heading.dataset.first);
    saveChoices();
  });
}
document.querySelectorAll("table.results").forEach(labelCells);
applyChoices();

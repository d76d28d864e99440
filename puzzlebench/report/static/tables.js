// Sorting and filtering of tables, and the choice of two rows to compare.
"use strict";

function sortBy(heading) {
  const table = heading.closest("table");
  const turned = { ascending: "descending", descending: "ascending" };
  const order = turned[heading.getAttribute("aria-sort")] ?? heading.dataset.first;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  const value = (row) => row.cells[heading.cellIndex].dataset.sort;
  const compare = "text" in heading.dataset
    ? (a, b) => a.localeCompare(b, "en", { numeric: true })
    : (a, b) => a - b;
  const rows = [...table.tBodies[0].rows];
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
  markOverflow(section.querySelector(".scroll"));
  section.querySelector("output").textContent = `${words.length ? `${shown} of ` : ""}${rows.length} rows`;
}

function setUpComparison(section) {
  const verdicts = JSON.parse(section.querySelector("script").textContent);
  const choices = [...section.querySelectorAll("select")];
  function show() {
    const [i, j] = choices.map((select) => Number(select.value)).sort((a, b) => a - b);
    const none = i === j ? "Choose two different rows." : "These rows have no level in common.";
    const [sentence, figures] = verdicts[`${i},${j}`] ?? [none, ""];
    section.querySelector(".verdict strong").textContent = sentence;
    section.querySelector(".verdict small").textContent = figures;
  }
  section.addEventListener("change", show);
  show();
}

// A table fades out where it goes on, since some systems hide scroll bars.
function markOverflow(box) {
  box.classList.toggle("wider", box.scrollLeft + box.clientWidth < box.scrollWidth - 2);
  box.classList.toggle("taller", box.scrollTop + box.clientHeight < box.scrollHeight - 2);
}

for (const box of document.querySelectorAll(".scroll")) {
  box.addEventListener("scroll", () => markOverflow(box));
  new ResizeObserver(() => markOverflow(box)).observe(box);
}
for (const button of document.querySelectorAll("th[data-first] button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
for (const input of document.querySelectorAll("input[type=search]")) {
  input.addEventListener("input", () => filterBy(input));
}
document.querySelectorAll("#compare").forEach(setUpComparison);

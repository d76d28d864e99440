// Draws an api.Picture, the line of a replay's values, and an api.EpisodeText.
"use strict";

const CELL = 28;
const LABEL_LINE = 17;
const LABEL_LETTER = 8.5;
const MOST_SIGNS = 5;

const SHAPES = {
  square: () => svg("rect", { x: 4, y: 4, width: 20, height: 20, rx: 3 }),
  circle: () => svg("circle", { cx: 14, cy: 14, r: 9.5 }),
  dot: () => svg("circle", { cx: 14, cy: 14, r: 3.5 }),
  ring: () => svg("circle", { cx: 14, cy: 14, r: 7.5, class: "hollow" }),
  cross: () => svg("path", { d: "M8 8L20 20M20 8L8 20", class: "hollow" }),
};

// These do not follow the page's theme. The other colours are in the style sheet.
const FIXED_COLOURS = {
  white: "#ffffff", black: "#24211e", sand: "#eedcbb", brown: "#b48a62", yellow: "#e3cf5b",
};
const OUTLINE_SIDE = 100;

function painted(element, colour) {
  element.classList.add(`paint-${colour}`);
  if (colour in FIXED_COLOURS) element.style.setProperty("--paint", FIXED_COLOURS[colour]);
  return element;
}

function drawOutline({ outline, ink }) {
  return svg("path", {
    d: outline, transform: `scale(${CELL / OUTLINE_SIDE})`,
    stroke: ink === "black" ? FIXED_COLOURS.sand : FIXED_COLOURS.black,
    "stroke-width": ink === "black" ? 1.5 : 3, "stroke-linejoin": "round", "stroke-linecap": "round",
  });
}

function drawTile(tile, x, y) {
  const cell = painted(svg("rect", { width: CELL, height: CELL, class: "cell" }), tile.fill);
  if (tile.fill in FIXED_COLOURS) cell.style.stroke = "none";
  return svg("g", { transform: `translate(${x} ${y})` },
    cell,
    painted(svg("g", { class: "ink" },
      SHAPES[tile.shape]?.(),
      tile.outline && drawOutline(tile),
      tile.text && svg("text", { x: 14, y: 14 }, tile.text)), tile.ink));
}

// Each kind of tile is drawn once and then copied, which is several times as fast.
function drawGrid(rows, tiles, left, top) {
  const drawn = new Map();
  return rows.flatMap((row, r) => Array.from(row).map((character, c) => {
    if (!drawn.has(character)) {
      drawn.set(character, drawTile(tiles[character] ?? { fill: "light", ink: "dark", text: character }, 0, 0));
    }
    const tile = drawn.get(character).cloneNode(true);
    tile.setAttribute("transform", `translate(${left + c * CELL} ${top + r * CELL})`);
    return tile;
  }));
}

// A label's words, then a sign for whether it is met: never colour alone.
function labelWords(label) {
  const words = label.text.split(/\s+/).filter(Boolean);
  return label.met === null ? words : [...words, label.met ? "✓" : "✗"];
}

function drawLabel(label, text, x, y, side) {
  const state = label.met === null ? "" : label.met ? "met" : "unmet";
  return svg("text", { x, y, class: `label ${side} ${state}` }, text);
}

// The room that a picture's labels take, to the left of its cells and above them.
function labelMargins(look) {
  const left = Math.max(0, ...look.row_labels.map(
    (label) => labelWords(label).join(" ").length * LABEL_LETTER + 10));
  const top = Math.max(0, ...look.column_labels.map(
    (label) => labelWords(label).length * LABEL_LINE + 4));
  return { left, top };
}

function drawPicture(rows, look, caption) {
  const cells = rows.map((row) => Array.from(row));
  const { left, top } = labelMargins(look);
  const width = left + CELL * Math.max(1, ...cells.map((row) => row.length));
  const height = top + CELL * cells.length;
  return svg("svg", {
    class: "picture", role: "img", "aria-label": caption || "The board",
    viewBox: `-1 -1 ${width + 2} ${height + 2}`, width: width * 1.25,
  },
  drawGrid(look.ground ?? [], look.tiles, left, top),
  drawGrid(rows, look.tiles, left, top),
  look.row_labels.map((label, r) => drawLabel(
    label, labelWords(label).join(" "), left - 6, top + (r + 0.5) * CELL, "beside")),
  look.column_labels.flatMap((label, c) => labelWords(label).reverse().map((word, line) => drawLabel(
    label, word, left + (c + 0.5) * CELL, top - 2 - (line + 0.5) * LABEL_LINE, "above"))));
}

// The tiles that appear in these replays, each with its meaning.
function drawLegend(episodes) {
  const tiles = new Map();
  let judged = false;
  for (const { frames, looks } of episodes) {
    for (const frame of frames.filter((each) => each.rows)) {
      const look = looks[frame.look];
      judged ||= [...look.row_labels, ...look.column_labels].some((label) => label.met !== null);
      for (const character of new Set([...frame.rows, ...look.ground ?? []].join(""))) {
        const tile = look.tiles[character];
        if (tile?.meaning) tiles.set(JSON.stringify(tile), tile);
      }
    }
  }
  // A black outline on no background would be lost on a dark page.
  const backed = (tile) => (tile.outline && tile.fill === "blank" ? { ...tile, fill: "sand" } : tile);
  const swatch = (tile) => svg("svg", { class: "picture", viewBox: "0 0 28 28" }, drawTile(backed(tile), 0, 0));
  return [
    ...[...tiles.values()].map((tile) => html("li", {}, swatch(tile), tile.meaning)),
    ...(judged ? [html("li", {}, "✓ satisfied"), html("li", {}, "✗ not satisfied")] : []),
  ];
}

// Replays side by side share `scale`, so that their lines can be compared.
function drawLine(episode, scale, step, jump) {
  const [left, right, top, bottom] = [34, 310, 14, 74];
  const x = (index) => left + (right - left) * index / Math.max(1, scale.last);
  const y = (value) => bottom - (bottom - top) * (value - scale.low) / (scale.high - scale.low || 1);
  const { frames } = episode;
  const known = (index) => Number.isFinite(frames[index]?.value);
  const path = frames.map((frame, index) => (
    known(index) ? `${known(index - 1) ? "L" : "M"}${x(index)} ${y(frame.value)}h0` : "")).join("");
  // So many letters would hide the line.
  const isCommon = new Map([...scale.signs.keys()].map(
    (mark) => [mark, frames.filter((frame) => frame.mark === mark).length > MOST_SIGNS]));
  const tick = (value) => svg("text", { x: left - 6, y: y(value), class: "beside" }, number(value));
  return svg("svg", {
    class: "line", viewBox: "0 0 320 94", role: "img", "aria-label": `${episode.value_label} by step`,
    click(event) {
      const box = this.getBoundingClientRect();
      const across = (event.clientX - box.left) * 320 / box.width;
      jump(Math.round((across - left) / (right - left) * scale.last));
    },
  },
  svg("path", { class: "rule", d: `M${left} ${top}H${right}M${left} ${bottom}H${right}` }),
  tick(scale.low), scale.high > scale.low && tick(scale.high),
  svg("text", { x: left, y: 86 }, "0"),
  svg("text", { x: right, y: 86, class: "beside" }, `step ${scale.last}`),
  svg("path", { class: "cursor", d: `M${x(step)} ${top - 4}V${bottom + 4}` }),
  svg("path", { class: "value", d: path }),
  frames.map((frame, index) => frame.mark && svg("text",
    { class: isCommon.get(frame.mark) ? "mark above common" : "mark above", x: x(index), y: known(index) ? y(frame.value) : top },
    isCommon.get(frame.mark) ? "•" : scale.signs.get(frame.mark), svg("title", {}, `${frame.mark}, step ${index}`))));
}

// The game's own text of an episode, to read, copy or save. Nothing if the game writes none.
function drawEpisodeText(episode, level, player) {
  if (!episode.episode_text) return null;
  const { name, suffix, player: standIn } = episode.episode_text;
  // No format has to escape what is left of the name.
  const plain = player.replace(/[^\p{L}\p{N} ()=.,:/+-]/gu, "_");
  const text = standIn ? episode.episode_text.text.split(standIn).join(plain) : episode.episode_text.text;
  const href = `data:text/plain;charset=utf-8,${encodeURIComponent(text)}`;
  const stem = `${level} ${player}`.replace(/[^\p{L}\p{N}.-]+/gu, "_").slice(0, 120);
  return html("details", { class: "episode-text" },
    html("summary", {}, name),
    html("pre", {}, text),
    html("a", { href, download: stem + suffix }, `Save as ${name}`));
}

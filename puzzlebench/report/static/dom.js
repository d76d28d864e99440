// Building elements. Strings become text nodes, so nothing from a model or a user becomes markup.
"use strict";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function number(value) {
  // Most are small, and the first use of a locale takes several milliseconds.
  if (Number.isInteger(value) && Math.abs(value) < 1000) return String(value);
  return value.toLocaleString("en", { maximumFractionDigits: 2 });
}

function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at += 1) bytes[at] = text.charCodeAt(at);
  return bytes;
}

// Data files are scripts that call `receive`, since a page opened from disk may not fetch.
function receive(packed) {
  const stream = new Response(bytesOf(packed)).body.pipeThrough(new DecompressionStream("deflate"));
  document.currentScript.received = new Response(stream).json();
}

const loaded = new Map();

function load(name) {
  if (!loaded.has(name)) {
    loaded.set(name, new Promise((resolve, reject) => {
      const script = html("script", {
        src: name,
        load: () => resolve(script.received),
        error: () => {
          loaded.delete(name);
          reject(new Error("This is not in the report. If the report was just rebuilt, reload."));
        },
      });
      document.head.append(script);
    }));
  }
  return loaded.get(name);
}

// A level in play: the game's controls, and the sending of each reply.
"use strict";

// One for each class of api.Controls. It is given `send(reply)` and the first screen, and returns
// its `stage` and `tools`, `help` in words, what to `focus`, `update(screen)`, and any help with
// `keys`, `onKey` or `onStorage`.
const CONTROLS = { Arrows: makeArrows, Painting: makePainting, Pieces: makePieces, Controls: makeTyping };

function levelHeading(place, screen) {
  const tier = offer.tiers.find(({ id }) => id === place.tier);
  document.title = `${screen.name} · play · puzzlebench`;
  return html("div", { class: "heading" },
    html("span", { class: "crumbs" }, html("a", { href: addressOf(tier.id) }, tier.game), " /"),
    html("h1", {}, screen.name),
    html("span", { class: screen.is_stored ? "flag" : "flag plain" },
      screen.is_stored ? "first attempt: stored" : "practice: not stored"));
}

// Resolves to the value of the button that was pressed, or to "" after Escape or Cancel.
function askInDialog(title, content, buttons) {
  const dialog = html("dialog", { "aria-label": title },
    html("form", { method: "dialog" },
      html("h2", {}, title), content,
      html("div", { class: "buttons" },
        Object.entries(buttons).map(([label, value]) => html("button", { value }, label)),
        html("button", { value: "", formnovalidate: "" }, "Cancel"))));
  byId("view").append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue);
    });
  });
}

function makeLevel(place, first) {
  const [goal, status] = [html("p", { class: "goal" }), html("p", { class: "status" })];
  const warning = html("p", { class: "banner" });
  const waiting = []; // replies to send in order, of which the first is on its way
  let turn = null;

  function update(screen) {
    turn = screen.turn;
    goal.textContent = screen.controls.goal;
    status.textContent = screen.controls.status;
    warning.textContent = screen.controls.warning;
    controls.update(screen);
  }

  // Quick keys are kept, but any that follow a refusal were meant for another position.
  async function sendWaiting(isWanted) {
    try {
      while (waiting.length) {
        const screen = await ask("turn", { ...place, turn, reply: waiting[0] });
        if (!isWanted()) return;
        showProblem(screen.problem);
        if (screen.review) return showLevel(place, screen);
        update(screen);
        if (screen.problem) return;
        waiting.shift();
      }
    } finally {
      waiting.length = 0;
    }
  }

  function send(reply) {
    if (waiting.length && !controls.keepsQuickReplies) return;
    if (waiting.push(reply) === 1) whileWaiting(sendWaiting);
  }

  async function giveUp() {
    const cost = first.is_stored ? "It is stored as a level that you gave no answer to." : "Nothing is stored.";
    if (await askInDialog("Give up this level?", html("p", {}, cost), { "Give up": "yes" })) send(null);
  }

  const controls = CONTROLS[first.controls.kind](send, first);
  update(first);
  const element = html("div", { class: "playing" },
    levelHeading(place, first),
    html("div", { class: `level ${first.controls.kind}` },
      goal, controls.stage,
      html("div", { class: "side" },
        html("div", { class: "news", role: "status" }, status, warning),
        controls.tools,
        html("div", { class: "help" },
          html("p", { class: "note" }, controls.help, " ", html("span", { class: "keys" }, controls.keys)),
          html("button", { click: giveUp }, "Give up…")))));
  return { element, focus: controls.focus, onKey: controls.onKey, onStorage: controls.onStorage };
}

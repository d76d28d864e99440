// For a game with no controls of its own: its picture if it has one, its prompt, and a text box.
"use strict";

function makeTyping(send) {
  const picture = html("div", { class: "board" });
  const legend = html("ul", { id: "legend", class: "key" });
  const prompt = html("pre", { class: "prompt" });
  const box = html("textarea", {
    rows: 3, spellcheck: "false", autocapitalize: "off", autocorrect: "off",
    keydown(event) {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      submit();
    },
  });
  // Phones curl the quotes of JSON as it is typed.
  const submit = () => send(box.value.replace(/[“”]/g, '"'));
  return {
    stage: html("div", {}, picture, legend, prompt),
    tools: [
      html("label", {}, "Your answer", box),
      html("div", { class: "buttons" }, html("button", { class: "primary", click: submit }, "Send")),
    ],
    help: "You see the prompt that a model sees. Answer in the format that it asks for. Enter sends, and Shift with Enter starts a new line.",
    focus: box,
    update(screen) {
      picture.replaceChildren(...(screen.rows ? [drawPicture(screen.rows, screen.look)] : []));
      legend.replaceChildren(...(screen.rows ? pictureLegend(screen) : []));
      prompt.textContent = screen.prompt.join("\n\n");
      box.value = "";
    },
  };
}

// Cards at the foot of the screen, which stay whichever view is open.

import { button, h } from "./dom.js";

const SECONDS = 12;

export const addToTray = (card) => document.querySelector("#tray").append(card);

export function mention(text) {
  const close = () => card.remove();
  const card = h(
    "div.card.mention",
    h("p", { role: "status" }, text),
    button("Close", close, "quiet"),
  );
  addToTray(card);
  setTimeout(close, 1000 * SECONDS);
}

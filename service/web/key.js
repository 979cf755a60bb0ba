// The key, which is kept until the tab closes.

import { ask } from "./dialogs.js";
import { field, h, worded } from "./dom.js";

const NAME = `anypose key ${location.pathname}`;
const changer = document.querySelector("#key");
let asking = null;

export const key = () => sessionStorage.getItem(NAME);

/** Resolves to whether a key was given. Requests that are refused together share one dialog. */
export function askForKey(refusal) {
  changer.hidden = false;
  const input = h("input", {
    name: "key",
    type: "password",
    required: true,
    pattern: "[ -~]+",
    autocomplete: "off",
  });
  const cause = refusal && h(key() ? "p.notice.error" : "p.note", worded(refusal));
  asking ??= ask({
    title: "This service needs a key",
    content: [cause, field("Key", input)],
    action: "Use this key",
    act: (values) => sessionStorage.setItem(NAME, values.key.trim()),
  }).finally(() => (asking = null));
  return asking;
}

export function onKeyChange(listener) {
  changer.hidden = !key();
  changer.addEventListener("click", async () => (await askForKey()) && listener());
}

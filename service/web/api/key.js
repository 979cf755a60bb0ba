// The key, which is kept until the tab closes.

import { ask, oneAtATime } from "../ui/dialogs.js";
import { field, h } from "../ui/dom.js";

const NAME = `anypose key ${location.pathname}`;
const changer = document.querySelector("#key");

export const key = () => sessionStorage.getItem(NAME);

/** Resolves to whether a key was given. Requests that are refused together share one dialog. */
export const askForKey = oneAtATime((refused) => {
  changer.hidden = false;
  const input = h("input", {
    name: "key",
    type: "password",
    required: true,
    pattern: "[ -~]+",
    autocomplete: "off",
  });
  const wrong = refused && key() && h("p.notice.error", { role: "alert" }, "That key is wrong.");
  const help = ["Whoever runs the service can show it with ", h("code", "anypose key"), "."];
  return ask({
    title: "This service needs a key",
    content: [wrong, h("p.note", help), field("Key", input)],
    action: "Use this key",
    act: (values) => sessionStorage.setItem(NAME, values.key.trim()),
  });
});

export function onKeyChange(listener) {
  changer.hidden = !key();
  changer.addEventListener("click", async () => (await askForKey()) && listener());
}

// Modal dialogs.

import { button, failure, fill, h } from "./dom.js";

let made = 0;

export function openDialog(title, ...content) {
  const id = `dialog-${++made}`;
  const dialog = h("dialog", { "aria-labelledby": id }, h("h2", { id }, title), content);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Ask, and give the form's values to `act`. The dialog stays open to show an error of `act`.
 * Resolves to whether it was done.
 */
export function ask({ title, content, action, danger = false, act }) {
  const problem = h("div");
  const submit = h(`button.button.${danger ? "danger" : "primary"}`, action);
  const actions = h(
    "div.row.end",
    button("Cancel", () => dialog.close()),
    submit,
  );
  const form = h("form.stack", content, problem, actions);
  const dialog = openDialog(title, form);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      await act(Object.fromEntries(new FormData(form)));
      dialog.close("done");
    } catch (error) {
      fill(problem, failure(error));
    }
    submit.disabled = false;
  });
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "done"));
  });
}

/** Of a function that asks: callers who come while it is open share its answer. */
export function oneAtATime(asker) {
  let asking = null;
  return (...given) => (asking ??= asker(...given).finally(() => (asking = null)));
}

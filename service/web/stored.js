// A stored shape, in a dialog.

import { call, inCollection } from "./api.js";
import { announceChange } from "./changes.js";
import { ask, openDialog } from "./dialogs.js";
import { button, facts, fill, h, latest } from "./dom.js";
import { drawingOfStored } from "./drawing.js";
import { searchWith } from "./search.js";
import { makeStage } from "./stage.js";
import { elementsOf, length, metadataPairs, moment } from "./words.js";

export function showStored(name, { id, shape, metadata, file, stored }) {
  const [stage, problem] = [makeStage(), h("div")];
  const details = h(
    "div.stack",
    facts([
      ["Format", shape.format.toUpperCase()],
      ["Holds", elementsOf(shape)],
      ["Size", length(shape.size, shape.units)],
      ["Added", moment(stored)],
    ]),
    Object.keys(metadata).length && [h("h3", "Metadata"), facts(metadataPairs(metadata))],
  );
  const actions = h(
    "div.row",
    button("Find similar", () => (dialog.close(), searchWith(name, { id })), "primary"),
    file.kept && button("Download", () => latest(problem)(download)),
    button("Delete", remove, "quiet"),
    h("span.spacer"),
    button("Close", () => dialog.close()),
  );
  const dialog = openDialog(id, h("div.stored", stage.element, details), problem, actions);
  dialog.classList.add("wide");
  dialog.addEventListener("close", () => stage.viewer.close());
  stage.load("Reading the shape", async (signal) => {
    const drawing = await drawingOfStored(name, id, signal);
    stage.viewer.reset(shape.format);
    stage.viewer.show([drawing]);
  });

  async function download() {
    const href = URL.createObjectURL(await call(inCollection(name, "files", id), { as: "blob" }));
    h("a", { href, download: (file.name ?? id).split("/").at(-1) }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    fill(problem);
  }

  async function remove() {
    const deleted = await ask({
      title: "Delete this shape?",
      content: h("p", h("strong", id), " and its metadata will be gone for good."),
      action: "Delete",
      danger: true,
      act: () => call(inCollection(name, "shapes", id), { method: "DELETE" }),
    });
    if (!deleted) return;
    dialog.close();
    announceChange(name);
  }
}

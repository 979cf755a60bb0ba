// A stored shape, in a dialog.

import { drawingOfStored } from "../api/drawings.js";
import { call, inCollection } from "../api/requests.js";
import { ask, openDialog } from "../ui/dialogs.js";
import { button, facts, fill, h, latest, waiting, warning } from "../ui/dom.js";
import { downloads } from "../ui/files.js";
import { count, elementsOf, length, metadataPairs, moment } from "../ui/text.js";
import { makeStage } from "../viewer/stage.js";
import { standing } from "../viewer/upright.js";
import { announce } from "./changes.js";
import { editMetadata } from "./metadata.js";
import { searchWith } from "./search.js";

export function showStored(name, id) {
  let [record, changed] = [null, false];
  const [stage, details, saving] = [makeStage(), h("div.stack", waiting("Loading")), h("div")];
  const describing = latest(details);
  const [editor, deleter] = [button("Edit metadata", edit), button("Delete", remove, "quiet")];
  const actions = h(
    "div.row",
    button("Find similar", () => (dialog.close(), searchWith(name, { id })), "primary"),
    [saving, editor, deleter, h("span.spacer")],
    button("Close", () => dialog.close()),
  );
  const dialog = openDialog(id, h("div.stored", stage.element, details), actions);
  dialog.classList.add("wide");
  dialog.addEventListener("close", () => {
    stage.viewer.close();
    if (changed) announce(name, "changed");
  });

  async function describe(signal) {
    record = await call(inCollection(name, "shapes", id), { signal });
    const { shape, metadata, file, stored, components } = record;
    const pairs = metadataPairs(metadata);
    fill(
      details,
      facts([
        ["Format", shape.format.toUpperCase()],
        ["Holds", elementsOf(shape) + (components ? `, ${count(components, "component")}` : "")],
        ["Size", length(shape.size, shape.units)],
        ["Added", moment(stored)],
      ]),
      record.warning && warning(record.warning),
      pairs.length && [h("h3", "Metadata"), facts(pairs)],
    );
    const blob = (signal) => call(inCollection(name, "files", id), { as: "blob", signal });
    fill(saving, file.kept && downloads(["Download", (file.name ?? id).split("/").at(-1), blob]));
    editor.disabled = deleter.disabled = false;
  }

  async function edit() {
    changed = (await editMetadata(name, record)) || changed;
    describing(describe);
  }

  async function remove() {
    const headers = { "If-Match": record.etag };
    const deleted = await ask({
      title: "Delete this shape?",
      content: h("p", h("strong", id), " and its metadata will be gone for good."),
      action: "Delete",
      danger: true,
      act: () => call(inCollection(name, "shapes", id), { method: "DELETE", headers }),
    });
    if (!deleted) return describing(describe);
    changed = true;
    dialog.close();
  }

  editor.disabled = deleter.disabled = true;
  describing(describe);
  stage.load("Reading the shape", async (signal) => {
    const drawing = await drawingOfStored(name, id, signal, { upright: true });
    stage.viewer.reset(standing(drawing));
    stage.viewer.show([drawing]);
  });
}

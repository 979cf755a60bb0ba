// The dialog that edits a stored shape's metadata.

import { call, inCollection, parsed } from "../api/requests.js";
import { ask } from "../ui/dialogs.js";
import { button, fill, h } from "../ui/dom.js";
import { remark, valueOf } from "./conditions.js";

/** Resolves to whether it was saved. A value that is left alone keeps its exact form. */
export function editMetadata(name, { id, metadata, etag }) {
  const [rows, list] = [new Set(), h("div.stack.tight")];

  function addRow(field = "", stored = "") {
    const shown = textOf(stored);
    const note = h("p.note");
    const key = h("input", { value: field, "aria-label": "Field" });
    const oninput = () => fill(note, remark(value.value.trim()));
    const value = h("input", { value: shown, "aria-label": `Value of ${field || "it"}`, oninput });
    const row = () => [
      key.value === field ? field : key.value.trim(),
      value.value === shown ? stored : read(value.value.trim()),
    ];
    const remove = () => (rows.delete(row), element.remove(), adder.focus());
    const element = h(
      "div",
      h("div.row.nowrap", key, value, button("Remove", remove, "quiet")),
      note,
    );
    rows.add(row);
    list.append(element);
    return key;
  }

  const adder = button("Add a field", () => addRow().focus(), "link");
  for (const pair of Object.entries(metadata)) addRow(...pair);
  if (!rows.size) addRow();
  return ask({
    title: `Metadata of ${id}`,
    content: [list, adder],
    action: "Save",
    act() {
      const pairs = [...rows].map((row) => row()).filter(([field, value]) => field || value !== "");
      const fields = new Set(pairs.map(([field]) => field).filter(Boolean));
      if (fields.size < pairs.length) throw new Error("Each value needs a name of its own.");
      const [json, headers] = [{ metadata: Object.fromEntries(pairs) }, { "If-Match": etag }];
      return call(inCollection(name, "shapes", id), { method: "PATCH", json, headers });
    },
  });
}

/** A list, an object and quoted text are JSON. */
function read(text) {
  try {
    return /^["[{]|^null$/.test(text) ? parsed(text) : valueOf(text);
  } catch {
    return text;
  }
}

const textOf = (value) =>
  typeof value === "string" && !/[\r\n]/.test(value) && read(value.trim()) === value
    ? value
    : JSON.stringify(value);

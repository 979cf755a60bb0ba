// Searching a collection by a file, {file}, or by one of its shapes, {id}.

import { call, inCollection } from "./api.js";
import { addressOf } from "./collections.js";
import { filterForm } from "./conditions.js";
import { ask } from "./dialogs.js";
import { empty, field, fill, h, latest, waiting } from "./dom.js";
import { picker } from "./files.js";
import { makeOverlay } from "./overlay.js";
import { metadataPairs } from "./words.js";

let handed = null; // a query from another view, until the tab takes it

export function searchWith(name, query) {
  handed = query;
  location.hash = addressOf(name, "search");
}

export async function findInCollection(file) {
  const { collections = [] } = await call("collections").catch(() => ({}));
  if (!collections.length) return void (location.hash = "#/collections"); // which says why
  if (collections.length === 1) return searchWith(collections[0].name, { file });
  const options = collections.map(({ name }) => h("option", { value: name }, name));
  ask({
    title: "Find it in a collection",
    content: field("Collection", h("select", { name: "name" }, options)),
    action: "Search",
    act: ({ name }) => searchWith(name, { file }),
  });
}

export function searchTab(name, life) {
  let query = null;
  const take = ([{ file }]) => search({ file });
  const overlay = makeOverlay(name, life);
  const verify = h("input", { type: "checkbox", checked: true, onchange: () => search(query) });
  const filters = filterForm(() => search(query));
  const results = h(
    "div",
    empty(
      "Search by shape",
      "Drop a scan or a model here, in any pose. Or open a stored shape, and choose Find similar.",
    ),
  );
  const searching = latest(results);

  function search(wanted) {
    if (!wanted) return;
    query = wanted;
    searching(async (signal) => {
      fill(results, waiting(verify.checked ? "Searching, and aligning the nearest" : "Searching"));
      const { results: hits } = await call(inCollection(name, "search"), {
        method: "POST",
        file: wanted.file,
        query: { ...filters.query(), id: wanted.id, verify: verify.checked },
        signal,
      });
      if (!hits.length) {
        return fill(results, empty("Nothing found", "Loosen the filter, or add more shapes."));
      }
      const rows = hits.map(({ id, score, metadata, comparison }) => {
        const notes = metadataPairs(metadata).map((pair) => pair.join(": "));
        const note = [`similarity ${score.toFixed(3)}`, ...notes].join(" · ");
        return overlay.row({ id, note, verdict: comparison?.verdict, pair: [wanted, id], signal });
      });
      const title = h("h2.note", "Nearest to ", h("strong", wanted.id ?? wanted.file.name));
      overlay.beside(results, [title, h("ol.hits", { "aria-label": "Results" }, rows)]);
    });
  }

  life.addEventListener("abort", () => searching(() => {}));
  const chooser = h(
    "div.row",
    picker("Search by a file", take, { kind: "primary" }),
    h("label.check", verify, "Verify by alignment"),
  );
  return {
    element: h("div.stack", h("div.toolbar", chooser, filters.element), results),
    enter() {
      search(handed);
      handed = null;
    },
    drop: { hint: `Drop a shape to search ${name} for it`, take },
  };
}

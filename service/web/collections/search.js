// Searching a collection by a file, {file}, by one of its shapes, {id}, or by words, {text}.

import { knowsWords, models } from "../api/catalogue.js";
import { call, inCollection } from "../api/requests.js";
import { usage } from "../comparing/cards.js";
import { addressOf, queryOf } from "../ui/address.js";
import { ask } from "../ui/dialogs.js";
import { empty, field, fill, form, h, latest, select, waiting } from "../ui/dom.js";
import { firstOf, picker } from "../ui/files.js";
import { metadataPairs } from "../ui/text.js";
import { filterForm } from "./filters.js";
import { makePairs } from "./pairs.js";

const INVITATION =
  "Drop a scan or a model here, in any pose. Or open a stored shape, and choose Find similar.";

let handed = null; // a file from another view, until the tab takes it

export function searchWith(name, { file, id }) {
  handed = file;
  location.hash = addressOf("collections", name, "search") + queryOf({ id });
}

export async function findInCollection(file) {
  const { collections = [] } = await call("collections").catch(() => ({}));
  if (!collections.length) return void (location.hash = "#/collections"); // which says why
  if (collections.length === 1) return searchWith(collections[0].name, { file });
  ask({
    title: "Find it in a collection",
    content: field(
      "Collection",
      select(
        { name: "name" },
        collections.map(({ name }) => name),
      ),
    ),
    action: "Search",
    act: ({ name }) => searchWith(name, { file }),
  });
}

export function searchTab({ name, life, recalled, keep }) {
  let wanted = { file: handed, id: recalled.get("id"), text: recalled.get("text") };
  handed = null;
  const take = (found) => search({ file: firstOf(found)[0] });
  const pairs = makePairs(name, life);
  const verify = h("input", { type: "checkbox", onchange: () => search(wanted) });
  const filters = filterForm(() => search(wanted), recalled);
  const words = h("input", {
    value: wanted.text,
    placeholder: "a chair with arms",
    required: true,
  });
  const byWords = form(
    "row.nowrap.words",
    () => search({ text: words.value.trim() }),
    field("Words", words),
    h("button.button.plain", "Search"),
  );
  const results = h("div.stack", empty("Search by shape", INVITATION));
  const searching = latest(results);

  function search(query, again = false) {
    const { file, id, text } = (wanted = query);
    keep({ id, text, ...filters.values(), verify: verify.checked ? null : false });
    if (!file && !id && !text) return;
    searching(async (signal) => {
      const options = { ...filters.query(), id, text, verify: !text && verify.checked };
      results.querySelector(":scope > .empty")?.replaceWith(waiting("Searching"));
      const request = { method: "POST", file, query: options, signal };
      const { results: hits } = await call(inCollection(name, "search"), request);
      if (!hits.length) {
        const none = empty("Nothing found", "The collection has no other shapes.");
        return fill(results, filters.isSet() ? filters.nothing("Nothing found") : none);
      }
      const rows = hits.map((hit) => pairs.row({ ...described(hit, !text && query), signal }));
      const title = h("h2.note", "Nearest to ", h("strong", id ?? file?.name ?? `“${text}”`));
      pairs.beside(results, [title, h("ol.hits", { "aria-label": "Results" }, rows)], again);
    });
  }

  async function offerWords() {
    const [{ hash }, loaded] = await Promise.all([call(inCollection(name)), models()]);
    byWords.hidden = !loaded.some((model) => model.hash === hash && knowsWords(model));
  }

  function refresh() {
    offerWords().catch(() => {}); // the collection's heading tells of it
    search(wanted, true);
  }

  [byWords.hidden, verify.checked] = [true, !recalled.has("verify")];
  life.addEventListener("abort", () => searching(() => {}));
  const chooser = h(
    "div.row",
    picker("Search by a file", take, { kind: "primary" }),
    h("label.check", verify, "Verify by alignment"),
  );
  return {
    element: h("div.stack", h("div.toolbar", chooser, byWords, filters.element), results),
    refresh,
    drop: { hint: `Drop a shape to search ${name} for it`, take },
  };
}

function described({ id, score, metadata, comparison: found, component }, source) {
  const what = component ? usage(found, component) : source && `similarity ${score.toFixed(3)}`;
  const notes = [what, ...metadataPairs(metadata).map((pair) => pair.join(": "))];
  const pair = source ? { id, source, component, found } : { id };
  return { id, note: notes.filter(Boolean).join(" · "), verdict: found?.verdict, pair };
}

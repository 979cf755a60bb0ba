// A collection's shapes, a page at a time.

import { addSamples } from "./adding.js";
import { call, inCollection } from "./api.js";
import { onChange } from "./changes.js";
import { filterForm } from "./conditions.js";
import { button, empty, field, fill, h, latest, waiting } from "./dom.js";
import { showStored } from "./stored.js";
import { label, thumbnail } from "./thumbnails.js";
import { length, whole } from "./words.js";

const PAGE = 48;

export function browseTab(name, life) {
  let cursors = [""]; // the `after` of each page up to this one
  let [query, next] = [{}, null];
  const grid = h("div", waiting("Loading"));
  const loading = latest(grid);
  const filters = filterForm(filter, field("Name begins with", h("input", { name: "prefix" })));
  const place = h("span.note", { role: "status" });
  const back = button("Previous", () => turnTo(cursors.slice(0, -1)));
  const forth = button("Next", () => turnTo([...cursors, next]));
  const pager = h("div.row.pager", { hidden: true }, back, place, forth);

  function filter() {
    loading((signal) => {
      [query, cursors] = [filters.query(), [""]];
      return show(signal);
    });
  }

  function turnTo(pages) {
    if (grid.ariaBusy || !pages.length) return;
    cursors = pages;
    loading(show);
    scrollTo(0, 0);
  }

  async function show(signal) {
    const asked = { ...query, limit: PAGE, after: cursors.at(-1) };
    const page = await call(inCollection(name, "shapes"), { query: asked, signal });
    const { shapes, total } = page;
    if (!shapes.length && cursors.length > 1) {
      cursors.pop();
      return show(signal);
    }
    const before = PAGE * (cursors.length - 1);
    const filtered = Object.values(query).some(Boolean);
    next = page.next;
    [back.disabled, forth.disabled] = [!before, !next];
    [pager.hidden, filters.element.hidden] = [!before && !next, !total && !filtered];
    fill(place, `${whole(before + 1)}–${whole(before + shapes.length)} of ${whole(total)}`);
    if (total) fill(grid, h("ul.tiles", shapes.map((record) => tile(record, signal))));
    else if (filtered) fill(grid, empty("No shape passes", "Loosen the filter, or clear it."));
    else {
      const samples = button("Add the samples", () => loading(() => addSamples(name)));
      fill(grid, empty("No shapes yet", "Drop files or whole folders anywhere here.", samples));
    }
  }

  function tile(record, signal) {
    const { id, shape } = record;
    const size = h("span.note", `${shape.kind} · size ${length(shape.size, shape.units)}`);
    const content = [thumbnail(name, id, signal), label(id), size];
    return h("li", h("button.card.tile", { onclick: () => showStored(name, record) }, content));
  }

  loading(show);
  onChange(name, () => loading(show), life);
  life.addEventListener("abort", () => loading(() => {}));
  return { element: h("div.stack", filters.element, grid, pager) };
}

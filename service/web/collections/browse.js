// A collection's shapes, a page at a time.

import { call, inCollection } from "../api/requests.js";
import { button, empty, fill, h, latest, waiting, warning } from "../ui/dom.js";
import { length, whole } from "../ui/text.js";
import { addSamples } from "./adding.js";
import { filterForm } from "./filters.js";
import { showStored } from "./stored.js";
import { label, thumbnail } from "./thumbnails.js";

const PAGE = 48;

export function browseTab({ name, life, recalled, keep }) {
  let cursors = recalled.getAll("after"); // of each page after the first, up to this one
  let next = null;
  const grid = h("div.stack", waiting("Loading"));
  const loading = latest(grid);
  const filters = filterForm(() => loading((signal) => show([], signal)), recalled, true);
  const place = h("span.note", { role: "status" });
  const back = button("Previous", () => turnTo(cursors.slice(0, -1)));
  const forth = button("Next", () => turnTo([...cursors, next]));
  const pager = h("div.row.pager", { hidden: true }, back, place, forth);
  const refresh = () => loading((signal) => show(cursors, signal));

  function turnTo(pages) {
    if (grid.hasAttribute("aria-busy")) return;
    loading((signal) => show(pages, signal));
    scrollTo(0, 0);
  }

  async function show(pages, signal) {
    const query = { ...filters.query(), limit: PAGE, after: pages.at(-1) };
    const page = await call(inCollection(name, "shapes"), { query, signal });
    const { shapes, total, damaged } = page;
    if (!shapes.length && pages.length) return show(pages.slice(0, -1), signal);
    const before = PAGE * pages.length;
    [cursors, next] = [pages, page.next];
    keep({ ...filters.values(), after: cursors });
    [back.disabled, forth.disabled] = [!before, !next];
    [pager.hidden, filters.element.hidden] = [!before && !next, !total && !filters.isSet()];
    fill(place, `${whole(before + 1)}–${whole(before + shapes.length)} of ${whole(total)}`);
    if (total) {
      const unread = damaged && warning(`These records are damaged: ${damaged.join(", ")}.`);
      fill(
        grid,
        unread,
        h(
          "ul.tiles",
          shapes.map((record) => tile(record, signal)),
        ),
      );
    } else if (filters.isSet()) fill(grid, filters.nothing("No shape passes"));
    else {
      const samples = button("Add the samples", () => loading(() => addSamples(name)));
      fill(grid, empty("No shapes yet", "Drop files or whole folders anywhere here.", samples));
    }
  }

  function tile({ id, shape }, signal) {
    const size = h("span.note", `${shape.kind} · size ${length(shape.size, shape.units)}`);
    const content = [thumbnail(name, id, signal), label(id), size];
    return h("li", h("button.card.tile", { onclick: () => showStored(name, id) }, content));
  }

  life.addEventListener("abort", () => loading(() => {}));
  return { element: h("div.stack", filters.element, grid, pager), refresh };
}

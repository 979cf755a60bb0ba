// A list of stored shapes, beside the chosen one with another laid on it.

import { drawingOfFile, drawingOfStored } from "../api/drawings.js";
import { call, inCollection } from "../api/requests.js";
import { badge } from "../comparing/cards.js";
import { makeComparison } from "../comparing/comparison.js";
import { fill, h, press } from "../ui/dom.js";
import { showStored } from "./stored.js";
import { label, thumbnail } from "./thumbnails.js";

export function makePairs(name, life) {
  let fetched = {}; // the last source and its drawing, which a whole list shares
  let chosen = null; // the id of the row that was last chosen
  const comparison = makeComparison();
  const { stage } = comparison;
  const cards = h("div.answers", { "aria-live": "polite" }, comparison.cards);
  const [list, pane] = [h("div.stack.list"), h("div.stack.pane", stage.element, cards)];

  /** Lay `source`, a {file} or an {id}, on the stored `id`, or on a `component` as `found`. */
  function show({ id, source, options, component, found }) {
    const names = [source?.id ?? source?.file.name, id];
    const ask = (more, signal, as) => {
      const query = { allow_scale: true, ...options, ...more, source: source.id };
      const path = inCollection(name, "compare", id);
      return call(path, { method: "POST", file: source.file, query, signal, as });
    };
    comparison.begin(id);
    stage.load(source ? "Aligning" : "Reading the shape", async (signal) => {
      const [onto, from, compared] = await Promise.all([
        drawingOfStored(name, id, signal, { upright: true }),
        source && drawingOf(source, signal),
        source && !component && ask({ deviations: true }, signal),
      ]);
      if (!source) return comparison.showOne(id, onto);
      fetched = { source, drawing: from };
      if (component) comparison.showUses({ found, component, from, onto, names });
      else comparison.show({ found: compared, from, onto, names, ask });
    });
  }

  function drawingOf(source, signal) {
    if (source === fetched.source) return fetched.drawing;
    const { file, id } = source;
    return file ? drawingOfFile(file, signal) : drawingOfStored(name, id, signal);
  }

  /** A row of the list. Choosing it shows `pair`, or else the shape alone. */
  function row({ id, note, verdict, pair = { id }, signal }) {
    const text = h("span.text", label(id), h("span.note", note));
    const onclick = (event) => {
      press(list, event.currentTarget);
      show(pair);
      if (!event.isTrusted) return;
      chosen = id;
      stage.element.scrollIntoView({ block: "nearest" });
    };
    const properties = { onclick, "aria-pressed": "false", value: id, "data-pair": !!pair.source };
    const open = { onclick: () => showStored(name, id), "aria-label": `Open ${id}` };
    return h(
      "li.found",
      h("button.hit", properties, thumbnail(name, id, signal), text, verdict && badge(verdict)),
      h("button.button.quiet", open, "Open"),
    );
  }

  /** Fill `parent` with the list and the pane. With `again`, the same row is chosen if it is there. */
  function beside(parent, content, again) {
    fill(parent, h("div.pairs", fill(list, content), pane));
    if (!again) chosen = null;
    const rows = [...list.querySelectorAll(".hit")];
    const same = rows.find(({ value }) => value === chosen);
    (same ?? list.querySelector("[data-pair]") ?? rows[0]).click();
  }

  life.addEventListener("abort", () => (stage.load("", () => {}), stage.viewer.close()));
  return { row, beside };
}

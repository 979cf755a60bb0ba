// A list of pairs, beside the chosen pair laid one on the other.

import { call, inCollection } from "./api.js";
import { choice, facts, fill, h, press } from "./dom.js";
import { drawingOfFile, drawingOfStored } from "./drawing.js";
import { countedSides, sceneOf } from "./scene.js";
import { makeStage } from "./stage.js";
import { label, thumbnail } from "./thumbnails.js";
import { length, percent } from "./words.js";

// The sign says what the colour does.
const VERDICTS = {
  same: ["=", "The same shape, within the tolerance."],
  mirrored: ["⇄", "One is the mirror image of the other."],
  scaled: ["×", "The same shape at another size."],
  partial: ["⊂", "It is a piece of the stored shape."],
  different: ["≠", "Even at their best fit, they differ."],
};

const badge = (verdict) =>
  h(`span.badge.${verdict}`, h("span", { "aria-hidden": "true" }, VERDICTS[verdict][0]), verdict);

export function makeOverlay(name, life) {
  let [scene, mode] = [null, "Deviation"];
  let fetched = {}; // the last source and its drawing, which a whole list shares
  const modes = choice("Show", ["Deviation", "Both shapes"], (chosen) => ((mode = chosen), draw()));
  const stage = makeStage(modes.element);
  const verdict = h("section.card.verdict", { "aria-label": "Verdict", "aria-live": "polite" });
  const [list, pane] = [h("div.stack.list"), h("div.stack.pane", stage.element, verdict)];

  function show(source, id, options) {
    const names = [source.id ?? source.file.name, id];
    fill(verdict);
    stage.name(names[0], `on ${id}`);
    stage.load("Aligning", async (signal) => {
      const query = { allow_scale: true, ...options, deviations: true, source: source.id };
      const path = inCollection(name, "compare", id);
      const [comparison, from, onto] = await Promise.all([
        call(path, { method: "POST", file: source.file, query, signal }),
        drawingOf(source, signal),
        drawingOfStored(name, id, signal),
      ]);
      fetched = { source, drawing: from };
      scene = sceneOf(comparison, from, onto, names);
      stage.viewer.reset(onto.shape.format);
      fill(verdict, verdictCard(comparison));
      draw();
    });
  }

  function drawingOf(source, signal) {
    if (source === fetched.source) return fetched.drawing;
    const { file, id } = source;
    return file ? drawingOfFile(file, signal) : drawingOfStored(name, id, signal);
  }

  function draw() {
    stage.viewer.show(scene[mode].layers);
    fill(stage.legend, scene[mode].legend);
  }

  /** A row of the list. Choosing it shows `pair`: a source, a stored id, and options to compare. */
  function row({ id, note, verdict, pair, signal }) {
    const text = h("span.text", label(id), h("span.note", { title: note }, note));
    const content = [thumbnail(name, id, signal), text, verdict && badge(verdict)];
    if (!pair) return h("li", h("div.hit", content));
    const onclick = (event) => {
      press(list, event.currentTarget);
      show(...pair);
      if (event.isTrusted) pane.scrollIntoView({ block: "nearest" });
    };
    return h("li", h("button.hit", { onclick }, content));
  }

  /** Fill `parent` with the list and the overlay, and choose the first pair. */
  function beside(parent, content) {
    fill(parent, h("div.pairs", fill(list, content), pane));
    list.querySelector("button.hit").click();
  }

  life.addEventListener("abort", () => stage.viewer.close());
  return { row, beside };
}

function verdictCard(fit) {
  const { verdict, deviations, coverage, tolerance, units } = fit;
  const greatest = Math.max(...countedSides(verdict).map((side) => deviations[side].max));
  const resized = Math.abs(fit.scale - 1) > 1e-3 && `× ${length(fit.scale)}`;
  return [
    h("header", badge(verdict), h("p", VERDICTS[verdict][1])),
    facts([
      ["RMS deviation", length(fit.rmse, units)],
      ["Greatest", length(greatest, units)],
      ["Tolerance", length(tolerance, units)],
      ["Covered", `${percent(coverage.source)} of it, ${percent(coverage.target)} of the match`],
      ["To fit", [resized, fit.reflected && "mirrored"].filter(Boolean).join(", ")],
    ]),
  ];
}

// The frame that the views of files share: their sources above, and cards beside a stage.

import { sampleFile } from "../api/catalogue.js";
import { choice, h } from "../ui/dom.js";
import { firstOf, picker } from "../ui/files.js";

export const workbench = ({ title, text, sources, stage, cards }) =>
  h(
    "div.workbench",
    h("header.intro", h("h1", title), h("p", text)),
    h("div.row.sources", sources),
    stage.element,
    h("div.answers", { "aria-live": "polite" }, cards),
  );

/** A view of one file, which begins with the first of its `samples`. `open(file, signal)` shows it. */
export function fileView({ samples, hint, open, controls, ...frame }) {
  let [begun, shown] = [false, null];
  const chips = choice("Samples", samples, (name) => load(name, name), "chip");

  function load(name, sample, given) {
    begun = true;
    frame.stage.load(`Reading ${name}`, async (signal) => {
      try {
        await open(given ?? (await sampleFile(sample, signal)), signal);
        shown = sample;
      } finally {
        if (!signal.aborted) chips.set(shown);
      }
    });
  }

  function take(found) {
    const [file] = firstOf(found);
    load(file.name, null, file);
  }

  const sources = [
    picker("Open a file", take, { kind: "primary" }),
    h("span.note.invitation", "or drop one here, or try"),
    chips.element,
    controls,
  ];
  return {
    element: workbench({ ...frame, sources }),
    enter: () => begun || load(samples[0], samples[0]),
    drop: () => ({ hint, take }),
  };
}

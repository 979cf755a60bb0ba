// A viewer with what lies over it: a caption, a legend, tools, and word of waiting or failure.

import { failure, fill, h, latest, waiting } from "./dom.js";
import { Viewer } from "./viewer.js";

export function makeStage(...tools) {
  const viewer = new Viewer();
  const [caption, legend, veil] = [h("div.caption"), h("div.legend"), h("div.veil")];
  const element = h("div.stage", viewer.element, caption, legend, h("div.tools", tools), veil);
  const run = latest(element, (error) => fill(veil, failure(error)));

  /** Empty the stage, until `work(signal)` has filled it. */
  const load = (text, work) =>
    run(async (signal) => {
      viewer.show([]);
      fill(legend);
      fill(veil, waiting(text));
      await work(signal);
      if (!signal.aborted) fill(veil);
    });
  const name = (title, detail) => fill(caption, h("strong", title), h("span", detail));
  return { element, viewer, legend, load, name };
}

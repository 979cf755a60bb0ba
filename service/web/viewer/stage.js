// A viewer with what lies over it: a caption, a legend, tools, and word of waiting or failure.

import { button, failure, fill, h, latest, waiting } from "../ui/dom.js";
import { Viewer } from "./viewer.js";

export function makeStage(...tools) {
  const viewer = new Viewer();
  const [caption, legend, veil] = [h("div.caption"), h("div.legend"), h("div.veil")];
  const toolbar = h("div.tools", tools);
  const element = h("div.stage", viewer.element, caption, legend, toolbar, veil);
  let doing = "";
  const run = latest(element, (error, retry) => {
    const back = viewer.element.matches(".shown") && button("Dismiss", () => fill(veil));
    fill(veil, h("div.card.stack", h("strong", `${doing} failed`), failure(error, retry), back));
  });

  /** What is shown stays until `work(signal)` replaces it, and so outlasts a failure. */
  const load = (text, work) =>
    run(async (signal) => {
      fill(veil, waiting((doing = text)));
      await work(signal);
      if (!signal.aborted) fill(veil);
    });
  const name = (title, detail) => fill(caption, h("strong", title), h("span", detail));

  function clear() {
    viewer.show([]);
    fill(legend);
  }

  return { element, viewer, legend, toolbar, load, name, clear };
}

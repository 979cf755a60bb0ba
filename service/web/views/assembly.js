// The view of an assembly's components.

import { drawingOfFile, only } from "../api/drawings.js";
import { call } from "../api/requests.js";
import { GHOST, distinct, key, paint, rgb } from "../ui/colours.js";
import { card, fill, h, heading, picks } from "../ui/dom.js";
import { downloads } from "../ui/files.js";
import { count, length, stem, summary } from "../ui/text.js";
import { makeStage } from "../viewer/stage.js";
import { filling, standing } from "../viewer/upright.js";
import { fileView } from "./workbench.js";

export function assemblyView() {
  const [stage, list, saving] = [makeStage(), card("Components"), h("div")];

  async function open(file, signal) {
    const drawing = await drawingOfFile(file, signal, { draw: "components" });
    const { components, shape } = drawing;
    const palette = components.map((_, index) => rgb(distinct(index)));
    const coloured = { ...drawing, colours: paint(drawing.sources, (index) => palette[index]) };
    const placed = components.reduce((sum, each) => sum + each.count, 0);

    function show(chosen) {
      if (chosen === null) return stage.viewer.show([coloured]);
      stage.viewer.show([
        { ...only(drawing, (index) => index === chosen), colour: distinct(chosen) },
        { ...only(drawing, (index) => index !== chosen), ...GHOST },
      ]);
    }

    const row = ({ name, count: times, size }, index) => [
      key(distinct(index), name),
      h("span.note", `size ${length(size, shape.units)}`),
      h("strong", `× ${times}`),
    ];
    const advice = placed > 1 ? "Choose one to see where it is used." : "This file is one piece.";
    stage.name(file.name, summary(shape));
    stage.viewer.reset(filling(drawing, standing(drawing)));
    show(null);
    fill(
      list,
      heading("Components", `${components.length} distinct, in ${count(placed, "place")}`),
      picks(components, row, show),
      h("p.note", advice),
    );
    const bill = (signal) =>
      call("components", { file, query: { output: "csv" }, as: "blob", signal });
    fill(saving, downloads(["Download the list", `${stem(file.name)} components.csv`, bill]));
  }

  return fileView({
    title: "Take an assembly apart",
    text: "List the distinct components of a STEP, glTF, 3MF or plain mesh file, and where each is.",
    samples: ["assembly"],
    hint: "Drop an assembly to list its components",
    cards: [list, saving],
    stage,
    open,
  });
}

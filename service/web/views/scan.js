// The view of a scan: its objects, and a collection's models placed in it.

import { drawingOfFile, fromFile, placeOf } from "../api/drawings.js";
import { call } from "../api/requests.js";
import { GREY, key, paint, rgb } from "../ui/colours.js";
import { card, choice, field, fill, form, h, heading, picks } from "../ui/dom.js";
import { downloads } from "../ui/files.js";
import { className, count, length, percent, stem, summary } from "../ui/text.js";
import { apply } from "../viewer/matrix.js";
import { makeStage } from "../viewer/stage.js";
import { filling, standingScan } from "../viewer/upright.js";
import { makeLocator } from "./locating.js";
import { fileView } from "./workbench.js";

const MOST_PINS = 20;

export function scanView() {
  let [scan, chosen] = [null, null]; // {file, drawing, found, query}, and one of its objects
  const modes = choice("Show", ["Objects", "Models"], show);
  const stage = makeStage(modes.element);
  const [objects, saving] = [card("Objects"), h("div")];
  const locator = makeLocator(() => show("Models"));
  const sensor = h("input", { placeholder: "x, y, z", title: "In the file's coordinates" });
  const again = () =>
    stage.load("Finding objects", (signal) => detect(scan.file, scan.drawing, signal));
  const controls = form("row.inline.aside", again, field("Sensor position", sensor));

  async function open(file, signal) {
    const drawing = await drawingOfFile(file, signal);
    sensor.value = "";
    await detect(file, drawing, signal);
  }

  async function detect(file, drawing, signal) {
    const query = {
      viewpoint: sensor.value
        .trim()
        .split(/[\s,;]+/)
        .join(),
    };
    const found = await call("detect", { file, query: { ...query, top_k: 1 }, signal });
    const { labels, viewpoint, shape } = found;
    const rows = [...drawing.sources.keys()].filter((i) => labels[drawing.sources[i]] < 0);
    [scan, chosen] = [{ file, drawing, found, query }, null];
    sensor.placeholder = viewpoint?.map((value) => length(value)).join(", ") ?? "x, y, z";
    stage.name(file.name, summary(shape));
    const background = rows.map((i) => placeOf(drawing, i));
    stage.viewer.reset(filling(drawing, standingScan(drawing, viewpoint, background)));
    const row = (object) => [
      key(object.colour, className(object)),
      h("span.note", `size ${length(object.size, shape.units)}`),
      h("span", !object.unfamiliar && percent(object.predictions[0].score, 0)),
    ];
    const choose = (index) => ((chosen = index), show("Objects"));
    fill(
      objects,
      heading(count(found.objects.length, "object"), found.model),
      found.objects.length
        ? picks(found.objects, row, choose)
        : h("p", "Nothing stands out from the floor, the walls or the table."),
    );
    const ply = (signal) =>
      call("detect", { file, query: { ...query, output: "ply" }, as: "blob", signal });
    fill(saving, downloads(["Download the coloured scan", `${stem(file.name)} objects.ply`, ply]));
    locator.reset(scan);
    show("Objects");
  }

  function show(mode) {
    modes.set(mode);
    const { layers, pins } = mode === "Objects" ? objectsScene(scan, chosen) : locator.scene();
    stage.viewer.show(layers, pins.slice(0, MOST_PINS));
  }

  const view = fileView({
    title: "Find the objects in a scan",
    text: "Open a point cloud or a depth image of a table, a bin or a room.",
    samples: ["room"],
    hint: "Drop a scan to find its objects",
    cards: [objects, locator.element, saving],
    controls,
    stage,
    open,
  });
  return { ...view, enter: () => (view.enter(), scan && locator.listCollections()) };
}

function objectsScene({ drawing, found: { objects, labels } }, chosen) {
  const shown = (index) => chosen === null || chosen === index;
  const [grey, inward] = [rgb(GREY), fromFile(drawing)];
  const palette = objects.map(({ colour }, index) => (shown(index) ? rgb(colour) : grey));
  const colours = paint(drawing.sources, (source) => palette[labels[source]] ?? grey);
  const pins = objects.map((object) => ({
    position: apply(inward, ...object.bbox_min.map((low, i) => (low + object.bbox_max[i]) / 2)),
    element: h("span.pin", className(object)),
  }));
  return { layers: [{ ...drawing, colours }], pins: pins.filter((_, index) => shown(index)) };
}

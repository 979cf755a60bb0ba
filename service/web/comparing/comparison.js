// A stage and the cards beside it, which show one comparison at a time.

import { fromFile } from "../api/drawings.js";
import { card, choice, fill, h } from "../ui/dom.js";
import { downloads } from "../ui/files.js";
import { stem } from "../ui/text.js";
import { apply, product } from "../viewer/matrix.js";
import { makeStage } from "../viewer/stage.js";
import { filling, standing } from "../viewer/upright.js";
import { changesCard, regionsCard, usage, verdictCard } from "./cards.js";
import { pairScenes, usesScene } from "./layers.js";

const MOST_PINS = 12;
const FILES = [
  ["Report", "html"],
  ["Coloured PLY", "ply"],
  ["Coloured GLB", "glb"],
];

export function makeComparison() {
  let [scenes, pins, mode] = [null, [], "Deviation"];
  const modes = choice("Show", ["Deviation", "Both"], (chosen) => ((mode = chosen), draw()));
  const stage = makeStage(modes.element);
  const [verdict, regions, changes] = ["Verdict", "Regions", "Components"].map(card);
  const saving = h("div");

  const home = (drawing) => stage.viewer.reset(filling(drawing, standing(drawing)));

  function draw(scene = scenes[mode]()) {
    stage.viewer.show(scene.layers, pins);
    fill(stage.legend, scene.legend);
  }

  /** Empty it for a shape that is about to be shown, or for none. */
  function begin(title, detail, drawing) {
    for (const each of [verdict, regions, changes, saving]) fill(each);
    [pins, stage.toolbar.hidden] = [[], true];
    stage.clear();
    stage.name(title, detail);
    if (drawing) home(drawing);
  }

  /** `found` lays the drawing `from` on `onto`. `ask(query, signal, as)` repeats its request. */
  function show({ found, from, onto, names, ask }) {
    begin(names[0], `on ${names[1]}`, onto);
    scenes = pairScenes(found, from, onto, names);
    const inward = product(scenes.frame, fromFile(onto));
    const places = found.regions.map(({ deepest }) => apply(inward, ...deepest));
    const pin = (position, i) => ({ position, element: h("span.pin.number", `${i + 1}`) });
    const look = (i) => {
      const all = places.map(pin);
      pins = i === null ? all.slice(0, MOST_PINS) : [all[i]];
      if (i === null) home(onto);
      else stage.viewer.lookAt(places[i]);
      draw();
    };
    const offer = ([label, output]) => [
      label,
      `${names.map(stem).join(" on ")}.${output}`,
      (signal) => ask({ output }, signal, "blob"),
    ];
    stage.toolbar.hidden = false;
    fill(verdict, verdictCard(found));
    fill(regions, regionsCard(found, look));
    fill(changes, found.components && changesCard(found.components));
    fill(saving, downloads(...FILES.map(offer)));
    look(null);
  }

  /** `found` lays `from` on a component of the assembly `onto`. */
  function showUses({ found, component, from, onto, names }) {
    begin(names[1], usage(found, component), onto);
    fill(verdict, verdictCard(found, component));
    draw(usesScene(found, component, from, onto, names));
  }

  function showOne(name, drawing) {
    begin(name, "", drawing);
    draw({ layers: [drawing] });
  }

  const invite = (text) => stage.load("", () => begin(text));
  const cards = [verdict, regions, changes, saving];
  return { stage, cards, begin, show, showUses, showOne, invite };
}

// The view of one shape: its class, parts and saliency, in any pose.

import { classCard, partsCard, posesCard } from "./answers.js";
import { call, sampleFile, sampleNames } from "./api.js";
import { SALIENCY, paint, ramp, rgb, scale } from "./colours.js";
import { button, choice, fill, h, latest, press, waiting } from "./dom.js";
import { drawingOfFile, posedFile } from "./drawing.js";
import { picker } from "./files.js";
import { IDENTITY, degreesOf, product, randomTurn, rotation } from "./matrix.js";
import { findInCollection } from "./search.js";
import { makeStage } from "./stage.js";
import { count, elementsOf, summary } from "./words.js";

// Past this, an answer for each point or triangle is too long, so only those drawn are asked about.
const MOST_ELEMENTS = 2_000_000;

export function analyseView() {
  let shape = null; // {name, drawing, pose, poses, sent, explained, category, mode, colours}

  const modes = choice("Colour by", ["Plain", "Parts", "Saliency"], setMode);
  const stage = makeStage(modes.element, button("Random pose", turn, "primary"));
  const card = (label) => h("section.card", { "aria-label": label });
  const [classes, parts, poses] = ["Class", "Parts", "Poses"].map(card);
  const [classifying, segmenting, explaining] = [classes, parts, stage.legend].map((each) =>
    latest(each),
  );
  const find = button("Find it in a collection", () => findInCollection(shape.sent.file));
  const samples = h("div.chips", { role: "group", "aria-label": "Samples" });
  const element = h(
    "div.analyse",
    h(
      "header.intro",
      h("h1", "Know a shape in any pose"),
      h("p", "Classify, segment and search point clouds and meshes, however they are turned."),
    ),
    h(
      "div.row.sources",
      picker("Open a file", openFirst, { kind: "primary" }),
      h("span.note", "or drop one here, or try"),
      samples,
    ),
    stage.element,
    h("div.answers", { "aria-live": "polite" }, classes, parts, poses, find),
  );

  function openFirst([{ file }]) {
    press(samples, null);
    open(file.name, () => file);
  }

  function openSample(name, chip) {
    press(samples, chip);
    open(`${name}.stl`, (signal) => sampleFile(name, signal));
  }

  function open(name, fileOf) {
    shape = null;
    for (const run of [classifying, segmenting, explaining]) run(() => {});
    for (const each of [classes, parts, poses]) fill(each);
    find.hidden = true;
    stage.name(name);
    stage.load("Reading the shape", async (signal) => {
      const file = await fileOf(signal);
      const drawing = await drawingOfFile(file, signal);
      const { format, faces, points } = drawing.shape;
      shape = { name, drawing, pose: IDENTITY, poses: [], category: "", mode: null, colours: {} };
      stage.name(name, summary(drawing.shape) + (drawing.whole ? "" : ` · ${drawn()} drawn`));
      stage.viewer.reset(format);
      fill(classes, waiting("Classifying"));
      fill(parts, waiting("Finding parts"));
      find.hidden = false;
      colour();
      send((faces || points) > MOST_ELEMENTS ? posed() : { file, sources: drawing.sources });
    });
  }

  function drawn() {
    const { triangles, vertices } = shape.drawing;
    return triangles ? count(triangles, "triangle") : count(vertices, "point");
  }

  function posed() {
    const { name, drawing, pose } = shape;
    return { file: posedFile(drawing, pose, `${name.replace(/\.\w+$/, "")} (turned).ply`) };
  }

  function turn() {
    const by = randomTurn();
    stage.viewer.turn(shape.pose, by);
    shape.pose = product(rotation(by.axis, by.angle), shape.pose);
    send(posed());
  }

  function send(sent) {
    shape.sent = sent;
    classify();
    segment();
    explain();
  }

  function about(route, query, signal) {
    return call(route, { file: shape.sent.file, query, signal });
  }

  /** Colours for what is drawn, from a value for each element of what was sent. */
  function painted(values, colourOf) {
    return paint(shape.sent.sources ?? [...values.keys()], (index) => colourOf(values[index]));
  }

  function classify() {
    classifying(async (signal) => {
      const answer = await about("classify", { top_k: 4 }, signal);
      const degrees = shape.pose === IDENTITY ? undefined : degreesOf(shape.pose);
      const cut = !shape.drawing.whole && !shape.sent.sources;
      shape.poses.push({ degrees, best: answer.predictions[0] });
      fill(classes, classCard(answer));
      const note = `Of its ${elementsOf(shape.drawing.shape)}, the ${drawn()} drawn were sent.`;
      fill(poses, posesCard(shape.poses, cut && note));
    });
  }

  function segment() {
    segmenting(async (signal) => {
      const [answer, { models }] = await Promise.all([
        about("segment", { category: shape.category }, signal),
        call("models", { signal }),
      ]);
      const palette = answer.colours.map(rgb);
      const categories = models.find(({ name }) => name === answer.model).labels.toSorted();
      const focused = parts.contains(document.activeElement);
      shape.colours.Parts = painted(answer.labels, (label) => palette[label]);
      shape.mode ??= answer.unfamiliar ? null : "Parts";
      fill(parts, partsCard(answer, categories, shape.category, recategorise));
      if (focused) parts.querySelector("select").focus();
      colour();
    });
  }

  function recategorise(category) {
    shape.category = category;
    setMode("Parts");
    segment();
  }

  function setMode(mode) {
    shape.mode = mode;
    colour();
    explain();
  }

  /** Saliency is asked for only while it is shown. */
  function explain() {
    explaining(async (signal) => {
      if (shape.mode !== "Saliency") return fill(stage.legend);
      if (shape.explained !== shape.sent) {
        fill(stage.legend, waiting("Finding what matters"));
        const { saliency } = await about("classify", { explain: true, top_k: 1 }, signal);
        shape.colours.Saliency = painted(saliency, ramp(SALIENCY));
        shape.explained = shape.sent;
        colour();
      }
      fill(stage.legend, scale(SALIENCY, "Speaks for the class", "least", "most"));
    });
  }

  function colour() {
    const { drawing, mode, colours } = shape;
    modes.set(mode ?? "Plain");
    stage.viewer.show([{ ...drawing, colours: colours[mode] }]);
  }

  function enter() {
    if (samples.firstChild) return;
    stage.load("Loading", async (signal) => {
      const chip = (name) => button(name, (event) => openSample(name, event.target), "chip");
      fill(samples, (await sampleNames()).map(chip));
      if (!signal.aborted) samples.firstChild.click();
    });
  }

  find.hidden = true;
  return { element, enter, drop: () => ({ hint: "Drop a shape to analyse it", take: openFirst }) };
}

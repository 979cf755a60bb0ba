// The view of one shape: its class, parts and saliency, in any pose.

import { models } from "../api/catalogue.js";
import { drawingOfFile, posedFile } from "../api/drawings.js";
import { call, once } from "../api/requests.js";
import { findInCollection } from "../collections/search.js";
import { SALIENCY, paint, ramp, rgb, scale } from "../ui/colours.js";
import { button, card, choice, fill, latest, waiting } from "../ui/dom.js";
import { count, stem, summary } from "../ui/text.js";
import { IDENTITY, product, randomTurn, rotation } from "../viewer/matrix.js";
import { makeStage } from "../viewer/stage.js";
import { standing } from "../viewer/upright.js";
import { classCard, makeOwnLabels, makePartsCard } from "./analyse-cards.js";
import { makePoses } from "./poses.js";
import { fileView } from "./workbench.js";

// Past this, an answer for each point or triangle is too long, so only those drawn are asked about.
const MOST_ELEMENTS = 2_000_000;

export function analyseView() {
  // `file` is all of it, and `sent` is what parts and saliency are asked about.
  let shape = null; // {name, file, drawing, pose, sent, explained, mode, colours, life}

  const modes = choice("Colour by", ["Plain", "Parts", "Saliency"], setMode);
  const stage = makeStage(modes.element, button("Random pose", turn, "primary"));
  const [classes, parts] = [card("Class"), makePartsCard(recategorise)];
  const [poses, labels] = [makePoses(), makeOwnLabels()];
  const [classifying, segmenting, explaining] = [classes, parts.element, stage.legend].map((each) =>
    latest(each),
  );
  const find = button("Find it in a collection", () => findInCollection(shape.file));

  async function open(file, signal) {
    const drawing = await drawingOfFile(file, signal, { upright: true });
    const { triangles, vertices, sources, whole } = drawing;
    shape?.life.abort();
    shape = { name: file.name, file, drawing, pose: IDENTITY, colours: {} };
    shape.life = new AbortController();
    const huge = (drawing.shape.faces || drawing.shape.points) > MOST_ELEMENTS;
    shape.sent = huge ? { file: posed() } : { file, sources };
    const drawn = triangles ? count(triangles, "triangle") : count(vertices, "point");
    stage.name(file.name, summary(drawing.shape) + (whole ? "" : ` · ${drawn} drawn`));
    stage.viewer.reset(standing(drawing));
    fill(classes, waiting("Classifying"));
    parts.reset();
    poses.reset(file, drawing, shape.life.signal);
    find.hidden = false;
    colour();
    ask();
  }

  const posed = () => posedFile(shape.drawing, shape.pose, `${stem(shape.name)} (turned).ply`);

  /** A drawing that was thinned is not the shape, so the file's own answers then stand. */
  function turn() {
    const by = randomTurn();
    stage.viewer.turn(shape.pose, by);
    shape.pose = product(rotation(by.axis, by.angle), shape.pose);
    if (!shape.drawing.whole) return poses.addSample(shape.pose);
    shape.file = posed();
    shape.sent = { file: shape.file };
    ask();
  }

  function ask() {
    classify();
    segment();
    explain();
    labels.ask(shape.file);
  }

  /** Colours for what is drawn, from a value for each element of what was sent. */
  function painted(values, colourOf) {
    return paint(shape.sent.sources ?? [...values.keys()], (index) => colourOf(values[index]));
  }

  /** A later pose takes over the card, but this answer still goes into the list of poses. */
  function classify() {
    const options = { file: shape.file, query: { top_k: 4 }, signal: shape.life.signal };
    const classified = once(() => call("classify", options));
    if (shape.drawing.whole) poses.add(shape.pose, classified);
    classifying(async (signal) => {
      const [answer, loaded] = await Promise.all([classified(), models()]);
      if (!signal.aborted) fill(classes, classCard(answer, labelsOf(answer, loaded)));
    });
  }

  function segment() {
    segmenting(async (signal) => {
      const options = { file: shape.sent.file, query: { category: parts.chosen() }, signal };
      const [answer, loaded] = await Promise.all([call("segment", options), models()]);
      signal.throwIfAborted();
      const palette = answer.colours.map(rgb);
      shape.colours.Parts = painted(answer.labels, (label) => palette[label]);
      shape.mode ??= answer.unfamiliar ? null : "Parts";
      parts.show(answer, labelsOf(answer, loaded));
      colour();
    });
  }

  function recategorise() {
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
        const query = { explain: true, top_k: 1 };
        const { saliency } = await call("classify", { file: shape.sent.file, query, signal });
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

  find.hidden = true;
  return fileView({
    title: "Know a shape in any pose",
    text: "Classify, segment and search point clouds and meshes, however they are turned.",
    samples: ["chair", "table", "cup", "airplane", "bracket"],
    hint: "Drop a shape to analyse it",
    cards: [classes, labels.element, parts.element, poses.element, find],
    stage,
    open,
  });
}

const labelsOf = (answer, loaded) =>
  loaded.find(({ name }) => name === answer.model).labels.toSorted();

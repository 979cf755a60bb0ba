// The card that finds a collection's models in a scan, and what to draw of them.

import { drawingOfStored, fromFile, toFile } from "../api/drawings.js";
import { reworded } from "../api/messages.js";
import { call, inCollection } from "../api/requests.js";
import { addSamples } from "../collections/adding.js";
import { GREY, distinct, key } from "../ui/colours.js";
import {
  button,
  card,
  fill,
  form,
  h,
  heading,
  latest,
  picks,
  waiting,
  warning,
} from "../ui/dom.js";
import { downloads } from "../ui/files.js";
import { length, percent, stem } from "../ui/text.js";
import { apply, fromRows, product } from "../viewer/matrix.js";

const SAMPLES = "samples";
const FURNITURE = ["chair", "table", "lamp"];
const TRIANGLES = 30_000; // of each model

export function makeLocator(onchange) {
  let [scan, placed, chosen] = [null, [], null];
  const [element, results, problem] = [card("Models"), h("div.contents"), h("div.contents")];
  const [locating, listing] = [latest(results), latest(problem)];
  const names = h("select", { "aria-label": "Collection" });
  const locateButton = h("button.button.plain", "Locate");
  const question = form("row.nowrap", () => locating(locate), names, locateButton);
  const trial = button(
    "Make a collection of the samples, and locate them",
    () => locating(tryOut),
    "link",
  );

  function reset(given) {
    [scan, placed, chosen] = [given, [], null];
    locating(() => fill(results));
    fill(element, heading("Models of a collection"), problem, question, trial, results);
    listCollections();
  }

  function listCollections() {
    return listing(async (signal) => {
      const [{ collections }, before] = [await call("collections", { signal }), names.value];
      fill(
        names,
        collections.map(({ name }) =>
          h("option", { value: name, selected: name === before }, name),
        ),
      );
      question.hidden = !collections.length;
      trial.hidden =
        scan.file.name !== "room.ply" || collections.some(({ name }) => name === SAMPLES);
    });
  }

  async function tryOut(signal) {
    fill(results, waiting("Storing the samples"));
    await call(inCollection(SAMPLES), { method: "PUT", signal });
    await addSamples(SAMPLES, FURNITURE);
    await listCollections();
    names.value = SAMPLES;
    await locate(signal);
  }

  async function locate(signal) {
    const [name, { file, query, drawing }] = [names.value, scan];
    fill(results, waiting("Locating"));
    const found = await call(inCollection(name, "locate"), { file, query, signal });
    const ids = [...new Set(found.instances.map(({ id }) => id))];
    const fetching = ids.map((id) => drawingOfStored(name, id, signal, { limit: TRIANGLES }));
    const drawings = await Promise.all(fetching);
    chosen = null;
    placed = found.instances.map((instance) => {
      const index = ids.indexOf(instance.id);
      const pose = fromRows(instance.transform);
      const matrix = product(fromFile(drawing), pose, toFile(drawings[index]));
      return { ...instance, model: drawings[index], matrix, colour: distinct(index) };
    });
    const row = ({ id, colour, rmse, scan_units: units, score }) => [
      key(colour, id),
      h("span.note", `off by ${length(rmse, units)}`),
      h("span", percent(score, 0)),
    ];
    const choose = (index) => ((chosen = index), onchange());
    const poses = () => new Blob([JSON.stringify(found, null, 1)]);
    fill(
      results,
      placed.length ? picks(placed, row, choose) : h("p", `No model of ${name} was found here.`),
      found.notes.map((note) => warning(reworded(note))),
      placed.length && downloads(["Download the poses", `${stem(file.name)} poses.json`, poses]),
    );
    onchange();
  }

  function scene() {
    const shown = placed.filter((_, index) => chosen === null || chosen === index);
    const models = shown.map(({ model, colour, matrix }) => ({
      ...model,
      colour,
      matrices: [matrix],
    }));
    return {
      layers: [
        { ...scan.drawing, colour: GREY },
        ...models.map((each) => ({ ...each, lift: 0.01 })),
      ],
      pins: shown.map(({ id, matrix }) => ({
        position: apply(matrix, 0, 0, 0),
        element: h("span.pin", stem(id)),
      })),
    };
  }

  return { element, reset, listCollections, scene };
}

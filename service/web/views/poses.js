// The list of a shape's poses, each with its class. Every pose is asked about the same data.

import { drawingOfFile, posedFile } from "../api/drawings.js";
import { call, once } from "../api/requests.js";
import { card, fill, h, heading, latest } from "../ui/dom.js";
import { className, count, percent } from "../ui/text.js";
import { IDENTITY, degreesOf } from "../viewer/matrix.js";

const SAMPLE = 20_000; // points that stand for a shape too large to send again in each pose
const LISTED = 3; // turns

export function makePoses() {
  const element = card("Poses");
  let list = null; // {rows, whole, sample, signal}

  function reset(file, { whole }, signal) {
    const sample = once(() => drawingOfFile(file, signal, { draw: "points", limit: SAMPLE }));
    list = { rows: [], whole, sample, signal };
    draw();
  }

  /** `classified()` gives the answer in that pose. No press is dropped for a later one. */
  function add(pose, classified) {
    const place = pose === IDENTITY ? "As it came" : `Turned ${Math.round(degreesOf(pose))}°`;
    const row = { element: h("li", h("span", place), h("span.note", "asking…")) };
    list.rows.push(row);
    draw();
    latest(row.element)(async () => {
      const answer = await classified();
      const score = !answer.unfamiliar && percent(answer.predictions[0].score);
      row.name = className(answer);
      fill(row.element, h("span", place), h("strong", row.name), h("span", score));
      draw();
    });
  }

  function addSample(turned) {
    const { rows, sample, signal } = list;
    for (const pose of rows.length ? [turned] : [IDENTITY, turned]) {
      add(pose, async () => {
        const file = posedFile(await sample(), pose, "sample.ply");
        return call("classify", { file, query: { top_k: 1 }, signal });
      });
    }
  }

  function draw() {
    const [first, ...turns] = list.rows;
    const answered = first?.name ? turns.filter(({ name }) => name) : [];
    const held = answered.filter(({ name }) => name === first.name).length;
    const shown = list.rows.filter(({ name }, i) => !i || !name || i > turns.length - LISTED);
    const sampled = `Each pose is of the same ${count(SAMPLE, "point")} of this large file.`;
    fill(
      element,
      heading("Poses", answered.length && `same class in ${held} of ${answered.length}`),
      first &&
        h(
          "ol.bars",
          shown.map((row) => row.element),
        ),
      !turns.length && h("p.note", "Random pose turns the shape and sends it again."),
      turns.length && !list.whole && h("p.note", sampled),
    );
  }

  return { element, reset, add, addSample };
}

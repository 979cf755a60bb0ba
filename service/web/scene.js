// What to draw of a comparison.

import { EXCESS, GREY, SOURCE, TARGET, WITHIN, key, paint, ramp, rgb, scale } from "./colours.js";
import { h } from "./dom.js";
import { fromFile, toFile } from "./drawing.js";
import { spread } from "./field.js";
import { apply, fromRows, placing, product } from "./matrix.js";
import { length } from "./words.js";

const VEIL = 0.55; // the opacity of a mesh that lies on another
const FEW = 0.03; // of the samples; so few beyond the tolerance are easily missed, and get dots

/** The rest of the whole that a piece was found in is no deviation. */
export const countedSides = (verdict) =>
  verdict === "partial" ? ["source"] : ["source", "target"];

/** The layers and the legend of each mode. */
export function sceneOf(comparison, from, onto, names) {
  const moved = product(fromFile(onto), fromRows(comparison.transform), toFile(from));
  const frame = framing(moved);
  const source = { ...from, matrix: product(frame, moved), over: true };
  const target = { ...onto, matrix: frame };
  const mixed = `color-mix(in srgb, ${SOURCE} ${100 * VEIL}%, ${TARGET})`;
  const meshes = from.triangles && onto.triangles;
  return {
    Deviation: deviationScene(comparison, { source, target }),
    "Both shapes": {
      layers: [
        { ...target, colour: TARGET },
        { ...source, colour: SOURCE, opacity: meshes ? VEIL : 1 },
      ],
      legend: h("div", key(SOURCE, names[0]), key(TARGET, names[1]), meshes && key(mixed, "both")),
    },
  };
}

function deviationScene({ deviations, tolerance, verdict, units }, shapes) {
  const sides = countedSides(verdict);
  const top = Math.max(2 * tolerance, ...sides.map((side) => deviations[side].max));
  const [within, excess] = [rgb(WITHIN), ramp(EXCESS)];
  const colourOf = (distance) =>
    distance > tolerance ? excess((distance - tolerance) / (top - tolerance)) : within;
  const [layers, dots] = [{ target: { ...shapes.target, colour: GREY } }, []];
  for (const side of sides) {
    const [shape, { distances }] = [shapes[side], deviations[side]];
    const inward = fromFile(shape);
    const points = deviations[side].points.map((point) => apply(inward, ...point));
    layers[side] = { ...shape, field: paint(spread(points, distances), colourOf) };
    const beyond = [...distances.keys()].filter((i) => distances[i] > tolerance);
    if (beyond.length > FEW * points.length) continue;
    dots.push({
      positions: new Float32Array(beyond.flatMap((i) => points[i])),
      colours: paint(beyond, (i) => colourOf(distances[i])),
      matrix: shape.matrix,
      marks: true,
    });
  }
  return {
    layers: [layers.target, layers.source, ...dots],
    legend: [
      key(WITHIN, "Within the tolerance"),
      scale(EXCESS, "Deviation beyond it", length(tolerance, units), length(top, units)),
    ],
  };
}

/** What takes the unit ball, together with its image under `matrix`, into the unit ball. */
function framing(matrix) {
  const [centre, radius] = [matrix.slice(12, 15), Math.hypot(...matrix.slice(0, 3))];
  const gap = Math.hypot(...centre);
  const both = Math.max(1, radius, (gap + radius + 1) / 2);
  const along = Math.min(1, (both - 1) / (gap || 1));
  return placing(Array(3).fill(1 / both), centre.map((value) => (-value * along) / both));
}

// What to draw of a comparison. A scene has `layers` and a `legend`.

import { affordable, fromFile, toFile } from "../api/drawings.js";
import { GHOST, GREY, OVER, SOURCE, TARGET, UNDER, WITHIN } from "../ui/colours.js";
import { key, paint, ramp, rgb, scale } from "../ui/colours.js";
import { h } from "../ui/dom.js";
import { length, signed } from "../ui/text.js";
import { spread } from "../viewer/field.js";
import { apply, fromRows, placing, product } from "../viewer/matrix.js";
import { unitsOf } from "./cards.js";

const VEIL = 0.55; // the opacity of a mesh that lies on another
const DEEPEST = 0.05; // of the unit ball: how far beneath a mesh a cloud still shows

/** A function for the scene of each mode, and the `frame` that takes the target into them. */
export function pairScenes(found, from, onto, names) {
  const moved = product(fromFile(onto), fromRows(found.transform), toFile(from));
  const frame = framing(moved);
  const source = { ...from, matrices: [product(frame, moved)], over: true };
  const target = { ...onto, matrices: [frame] };
  const mixed = `color-mix(in srgb, ${SOURCE} ${100 * VEIL}%, ${TARGET})`;
  const meshes = from.triangles && onto.triangles;
  let deviation;
  return {
    frame,
    Deviation: () => (deviation ??= deviationScene(found, { source, target })),
    Both: () => ({
      layers: [
        { ...target, colour: TARGET },
        { ...source, colour: SOURCE, opacity: meshes ? VEIL : 1 },
      ],
      legend: h("div", key(SOURCE, names[0]), key(TARGET, names[1]), meshes && key(mixed, "both")),
    }),
  };
}

/** The query, wherever the assembly has the component that it was laid on. */
export function usesScene(found, { transforms }, from, onto, names) {
  const laid = product(fromRows(found.transform), toFile(from));
  const matrices = affordable(from, transforms).map((each) =>
    product(fromFile(onto), fromRows(each), laid),
  );
  const some = matrices.length < transforms.length ? `, in the first ${matrices.length}` : "";
  return {
    layers: [
      { ...from, matrices, colour: SOURCE, over: true },
      { ...onto, ...GHOST },
    ],
    legend: key(SOURCE, names[0] + some),
  };
}

/** The rest of a whole that a piece was found in is grey, as is a mesh that a cloud measures. */
function deviationScene(found, shapes) {
  const { deviations, tolerance, verdict, signed: range } = found;
  const limit = Math.max(range.histogram.edges.at(-1), 1.5 * tolerance);
  const [within, over, under] = [rgb(WITHIN), ramp(OVER), ramp(UNDER)];
  const colourOf = (depth) => {
    const share = (Math.abs(depth) - tolerance) / (limit - tolerance);
    return share > 0 ? (depth > 0 ? over : under)(share) : within;
  };
  const layer = (side) => {
    const [shape, { points, signed: depths }] = [shapes[side], deviations[side]];
    if (!depths || (verdict === "partial" && side === "target")) {
      return { ...shape, colour: GREY, over: false };
    }
    const inward = fromFile(shape);
    const field = paint(
      spread(
        points.map((point) => apply(inward, ...point)),
        depths,
      ),
      colourOf,
    );
    const depth = Math.max(-range.min, range.max) / shapes.target.scale[0];
    return { ...shape, field, lift: shape.triangles ? 0 : Math.min(depth, DEEPEST) };
  };
  const units = unitsOf(found);
  const [low, high] = [-1, 1].map((sign) => 50 + sign * Math.max(3, (50 * tolerance) / limit));
  const stops = [
    ...UNDER.toReversed().map((colour, i) => `${colour} ${(low * i) / 2}%`),
    `${WITHIN} ${low}% ${high}%`,
    ...OVER.map((colour, i) => `${colour} ${high + (low * i) / 2}%`),
  ];
  const ends = [signed(-limit, units), `±${length(tolerance, units)}`, signed(limit, units)];
  const title = [h("span", "Material missing"), h("span", "extra")];
  return { layers: [layer("target"), layer("source")], legend: scale(stops, title, ...ends) };
}

/** What takes the unit ball, together with its image under `matrix`, into the unit ball. */
function framing(matrix) {
  const [centre, radius] = [matrix.slice(12, 15), Math.hypot(...matrix.slice(0, 3))];
  const gap = Math.hypot(...centre);
  const both = Math.max(1, radius, (gap + radius + 1) / 2);
  const along = Math.min(1, (both - 1) / (gap || 1));
  return placing(
    Array(3).fill(1 / both),
    centre.map((value) => (-value * along) / both),
  );
}

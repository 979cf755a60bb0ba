// A drawing is an answer of /v1/preview, which docs/page.md defines.

import { apply, placing } from "../viewer/matrix.js";
import { call, inCollection } from "./requests.js";

const MOST_COPIED = 2_000_000; // triangles or points, over all the copies of a drawing

export const drawingOfFile = (file, signal, query) =>
  fetchDrawing("preview", { file, query, signal });

export const drawingOfStored = (collection, id, signal, query) =>
  fetchDrawing(inCollection(collection, "previews", id), { query, signal });

async function fetchDrawing(path, options) {
  const buffer = await call(path, { ...options, as: "arrayBuffer" });
  let offset = 12;
  const take = (Type, length) => {
    const array = new Type(buffer, offset, length);
    offset += array.byteLength;
    return array;
  };
  const text = take(Uint8Array, new DataView(buffer).getUint32(8, true));
  const header = JSON.parse(new TextDecoder().decode(text));
  return {
    ...header,
    positions: take(Float32Array, 3 * header.vertices),
    corners: take(Uint32Array, 3 * header.triangles),
    sources: take(Uint32Array, header.triangles || header.vertices),
  };
}

/** From a drawing's positions to its file's coordinates, and back. */
export const toFile = ({ origin, scale }) => placing(scale, origin);
export const fromFile = ({ origin, scale }) =>
  placing(
    scale.map((each) => 1 / each),
    origin.map((each, axis) => -each / scale[axis]),
  );

/** As many of a drawing's placements as can be drawn at once. */
export const affordable = ({ sources }, placements) =>
  placements.slice(0, Math.ceil(MOST_COPIED / sources.length));

/** The triangles or points whose source passes a test. */
export function only(drawing, test) {
  const name = drawing.triangles ? "corners" : "positions";
  const passes = (i) => test(drawing.sources[Math.floor(i / 3)]);
  const kept = drawing[name].filter((_, i) => passes(i));
  const rest = kept.length ? {} : { positions: new Float32Array() };
  return { ...drawing, [name]: kept, sources: drawing.sources.filter(test), ...rest };
}

/** The place of each triangle's first corner, or of each point. */
export const placeOf = ({ positions, corners, triangles }, index) => {
  const start = 3 * (triangles ? corners[3 * index] : index);
  return [...positions.subarray(start, start + 3)];
};

/** What is drawn, turned about its middle and at its true size, as a PLY file. */
export function posedFile({ positions, corners, scale, vertices, triangles, shape }, pose, name) {
  const header = [
    "ply",
    "format binary_little_endian 1.0",
    ...(shape.units ? [`comment units: ${shape.units}`] : []),
    `element vertex ${vertices}`,
    ..."xyz".split("").map((axis) => `property double ${axis}`),
    ...(triangles ? [`element face ${triangles}`, "property list uchar uint vertex_indices"] : []),
    "end_header\n",
  ];
  const points = new Float64Array(positions.length);
  for (let i = 0; i < points.length; i += 3) {
    points.set(apply(pose, positions[i], positions[i + 1], positions[i + 2]), i);
  }
  const faces = new DataView(new ArrayBuffer(13 * triangles));
  corners.forEach((vertex, i) => {
    const start = 13 * Math.floor(i / 3);
    faces.setUint8(start, 3);
    faces.setUint32(start + 1 + 4 * (i % 3), vertex, true);
  });
  return new File([header.join("\n"), points.map((value) => value * scale[0]), faces], name);
}

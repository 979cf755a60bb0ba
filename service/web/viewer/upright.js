// How to stand a drawing: a stance has a `turn`, which takes its way up to y, and may move the camera.

import { IDENTITY, apply, cross, dot, fromRows, minus, product, rotation, unit } from "./matrix.js";

const GLTF = ["glb", "gltf"]; // whose specification says which way is up
const Y_UP_FORMATS = [...GLTF, "obj"];
const Z_UP = rotation([1, 0, 0], -Math.PI / 2);
const WIDEST = 1.45;
const LEVEL = Math.cos(0.2); // a shape that leans less is left as its file has it
const [TRIES, VOTERS, THICKNESS, STEEPEST] = [150, 400, 0.01, Math.cos(1.1)];

/** By the way up that the model found, if it was sure, and else by the format's own. */
export function standing({ up, shape }) {
  const usual = Y_UP_FORMATS.includes(shape.format) ? IDENTITY : Z_UP;
  const [x, y, z] = up && !GLTF.includes(shape.format) ? apply(usual, ...up) : [0, 1, 0];
  if (y > LEVEL) return { turn: usual };
  const axis = x || z ? unit([-z, 0, x]) : [1, 0, 0];
  return { turn: product(rotation(axis, Math.acos(Math.max(y, -1))), usual) };
}

/** A scan, on the floor among its `background`, and seen from about where its sensor stood. */
export function standingScan(drawing, viewpoint, background) {
  if (!viewpoint) return standing({ shape: drawing.shape });
  const back = unit(minus(viewpoint, drawing.origin));
  // A camera's own coordinates have the scene along z, and y up or down the picture.
  const optical = Math.abs(back[2]) > 0.8 && !Math.hypot(...viewpoint);
  const guess = optical ? [0, Math.sign(back[2]), 0] : [0, 0, 1];
  const up = floorOf(background, guess);
  const right = unit(Math.abs(dot(up, back)) > 0.999 ? cross(up, [1, 2, 3]) : cross(up, back));
  const rows = [right, up, cross(right, up)].map((row) => [...row, 0]);
  return { turn: fromRows([...rows, [0, 0, 0, 1]]), yaw: -0.25, pitch: 0.55 };
}

/** A stance that also fills the view with a low shape. */
export function filling({ positions: p }, stance) {
  let tallest = 1 / WIDEST;
  for (let i = 0; i < p.length; i += 3 * Math.ceil(p.length / 6000)) {
    const [x, y, z] = apply(stance.turn, p[i], p[i + 1], p[i + 2]);
    tallest = Math.max(tallest, 0.9 * Math.abs(y) + 0.45 * Math.hypot(x, z));
  }
  return { ...stance, wide: 1 / Math.min(tallest, 1) };
}

/** The normal of the plane that holds the most of the points, among those roughly level. */
function floorOf(points, guess) {
  const voters = points.filter((_, i) => i % Math.ceil(points.length / VOTERS) === 0);
  let [best, most] = [guess, voters.length / 10];
  for (let i = 0; i < TRIES && voters.length; i++) {
    const [a, b, c] = [1, 7, 31].map((step, k) => voters[(step * i + 97 * k) % voters.length]);
    const normal = unit(cross(minus(b, a), minus(c, a)));
    const lean = dot(normal, guess);
    if (!(Math.abs(lean) > STEEPEST)) continue;
    const votes = voters.filter((p) => Math.abs(dot(minus(p, a), normal)) < THICKNESS).length;
    if (votes > most) [best, most] = [normal.map((value) => value * Math.sign(lean)), votes];
  }
  return best;
}

// Values at some points of a surface, spread over a grid on the cube around the unit ball.
// A surface can then be coloured smoothly, however large its triangles are.

import { clamp } from "./matrix.js";

export const SIDE = 64;

const STEPS = [1, -1, SIDE, -SIDE, SIDE * SIDE, -SIDE * SIDE];

const slot = (at) => clamp(Math.floor(((at + 1) / 2) * SIDE), 0, SIDE - 1);
const cellOf = ([x, y, z]) => slot(x) + SIDE * (slot(y) + SIDE * slot(z));

/** A cell keeps that of its points' values which is farthest from zero, or else the nearest's. */
export function spread(points, values) {
  const cells = new Float32Array(SIDE ** 3).fill(NaN);
  const homes = points.map(cellOf);
  const queue = [...new Set(homes)];
  homes.forEach((cell, i) => {
    if (!(Math.abs(cells[cell]) > Math.abs(values[i]))) cells[cell] = values[i];
  });
  for (const cell of queue) {
    for (const step of STEPS) {
      if (Number.isNaN(cells[cell + step]) && !wraps(cell, step)) {
        cells[cell + step] = cells[cell];
        queue.push(cell + step);
      }
    }
  }
  return cells;
}

const wraps = (cell, step) =>
  Math.floor(cell / Math.abs(step)) % SIDE === (step > 0 ? SIDE - 1 : 0);

// Vectors of three, and 4 x 4 matrices as 16 doubles, column after column.

export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

export const minus = (a, b) => a.map((value, i) => value - b[i]);
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const cross = (a, b) => [1, 2, 0].map((i) => a[i] * b[(i + 1) % 3] - a[(i + 1) % 3] * b[i]);
export const unit = (a) => a.map((value) => value / Math.hypot(...a));

const build = (entry) => Array.from({ length: 16 }, (_, i) => entry(i % 4, i >> 2));

export const fromRows = (rows) => build((row, column) => rows[row][column]);

/** Scale each axis, and then shift. */
export const placing = (scale, shift = [0, 0, 0]) =>
  build((row, column) => (row === column ? (scale[row] ?? 1) : column === 3 ? shift[row] : 0));

export const IDENTITY = placing([1, 1, 1]);

/** The last is applied first. */
export const product = (...matrices) =>
  matrices.reduce((a, b) =>
    build((i, j) => [0, 1, 2, 3].reduce((sum, k) => sum + a[4 * k + i] * b[4 * j + k], 0)),
  );

export const apply = (m, x, y, z) => [
  m[0] * x + m[4] * y + m[8] * z + m[12],
  m[1] * x + m[5] * y + m[9] * z + m[13],
  m[2] * x + m[6] * y + m[10] * z + m[14],
];

/** About a unit axis, by Rodrigues' formula. */
export function rotation([x, y, z], angle) {
  const [c, s] = [Math.cos(angle), Math.sin(angle)];
  const t = 1 - c;
  return fromRows([
    [t * x * x + c, t * x * y - s * z, t * x * z + s * y, 0],
    [t * x * y + s * z, t * y * y + c, t * y * z - s * x, 0],
    [t * x * z - s * y, t * y * z + s * x, t * z * z + c, 0],
    [0, 0, 0, 1],
  ]);
}

export const degreesOf = (m) =>
  (Math.acos(clamp((m[0] + m[5] + m[10] - 1) / 2, -1, 1)) * 180) / Math.PI;

/** Uniform over all rotations: the direction of a point in the 4-ball is a uniform quaternion. */
export function randomTurn() {
  for (;;) {
    const [w, ...vector] = [0, 0, 0, 0].map(() => 2 * Math.random() - 1);
    const norm = Math.hypot(...vector);
    if (norm > 0 && Math.hypot(w, norm) <= 1) {
      const axis = vector.map((value) => value / norm);
      return { axis, angle: 2 * Math.atan2(norm, Math.abs(w)) };
    }
  }
}

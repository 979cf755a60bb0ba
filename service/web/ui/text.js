// Numbers and names, as people read them.

export const whole = (number) => number.toLocaleString("en");

export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

export const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;

export const spoken = (label) => label.replaceAll("_", " ");

export function length(value, units) {
  if (units === "m" && Math.abs(value) < 0.9995) return length(1000 * value, "mm");
  const tiny = value && Math.abs(value) < 1e-4;
  const number = tiny ? value.toExponential(1) : value.toLocaleString("en", SIGNIFICANT);
  return units ? `${number} ${units}` : number;
}

const SIGNIFICANT = { maximumSignificantDigits: 3 };

export const signed = (value, units) =>
  (value < 0 ? "−" : value ? "+" : "") + length(Math.abs(value), units);

/** A file's name without its folders and its suffix. */
export const stem = (path) =>
  path
    .split("/")
    .at(-1)
    .replace(/\.\w+$/, "");

/** The class of an answer or of a detected object. A guess at an unfamiliar shape is not given. */
export const className = ({ unfamiliar, predictions }) =>
  unfamiliar ? "not known" : spoken(predictions[0].label);

export const elementsOf = (shape) =>
  shape.kind === "mesh" ? count(shape.faces, "triangle") : count(shape.points, "point");

/** The answer's `shape`, in a line. */
export const summary = (shape) =>
  [
    shape.format.toUpperCase(),
    elementsOf(shape),
    shape.dropped_points && `${whole(shape.dropped_points)} dropped`,
    `size ${length(shape.size, shape.units)}`,
  ]
    .filter(Boolean)
    .join(" · ");

export const metadataPairs = (metadata) =>
  Object.entries(metadata).map(([name, value]) => [
    name,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);

export const moment = (iso) =>
  new Date(iso).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });

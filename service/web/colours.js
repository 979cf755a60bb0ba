// Colours that colour-blind readers can tell apart. The parts' own come with their answer.

import { h } from "./dom.js";
import { clamp } from "./matrix.js";

export const PLAIN = "#8fb0d8";
export const GREY = "#d5d9df";
export const SOURCE = "#e69f00";
export const TARGET = "#56b4e9";
export const WITHIN = "#6ba3dc";

// Lightness runs one way along each ramp, so its order holds with no hue at all.
export const SALIENCY = ["#2c3d8f", "#2f6fb0", "#4fa3a5", "#b5c95a", "#ffe14d"];
export const EXCESS = ["#ffe680", "#f5a623", "#d1500a", "#7d1010"];

export const rgb = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

/** The function from a share, 0 to 1, to its colour. */
export function ramp(colours) {
  const stops = colours.map(rgb);
  return (share) => {
    const place = clamp(share, 0, 1) * (stops.length - 1);
    const low = Math.min(Math.floor(place), stops.length - 2);
    return stops[low].map((value, i) => value + (stops[low + 1][i] - value) * (place - low));
  };
}

/** Three bytes for each value. */
export function paint(values, colourOf) {
  const colours = new Uint8Array(3 * values.length);
  values.forEach((value, i) => colours.set(colourOf(value), 3 * i));
  return colours;
}

/** A colour's legend. */
export const key = (background, text) =>
  h("span.key", h("i", { style: { background } }), h("span", text));

/** A ramp's legend. */
export const scale = (colours, title, low, high) =>
  h(
    "figure.scale",
    h("figcaption", title),
    h("div.ramp", { style: { background: `linear-gradient(to right, ${colours})` } }),
    h("div.ends", h("span", low), h("span", high)),
  );

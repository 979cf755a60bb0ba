// Colours and their legends. Those of parts and of a scan's objects come with their answers.

import { h } from "./dom.js";

export const PLAIN = "#8fb0d8";
export const GREY = "#d5d9df";
export const GHOST = { colour: "#8794a6", opacity: 0.12 }; // a layer that is seen through
export const SOURCE = "#e69f00";
export const TARGET = "#56b4e9";
export const WITHIN = "#86c48c";

const DISTINCT = ["#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#0072b2", "#d55e00", "#f0e442"];
export const distinct = (index) => DISTINCT[index % DISTINCT.length];

// Lightness runs one way along each ramp, so its order holds with no hue at all.
export const SALIENCY = ["#2c3d8f", "#2f6fb0", "#4fa3a5", "#b5c95a", "#ffe14d"];
// From just beyond the tolerance outward, as in the files that a comparison gives.
export const OVER = ["#fade5a", "#f08228", "#be1428"];
export const UNDER = ["#96d7f0", "#3c82dc", "#322896"];

export const rgb = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

/** The function from a share, 0 to 1, to its colour. */
export function ramp(colours) {
  const stops = colours.map(rgb);
  return (share) => {
    const place = Math.max(0, Math.min(share, 1)) * (stops.length - 1);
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

/** A ramp's legend, with its labels evenly spread. */
export const scale = (stops, title, ...labels) =>
  h(
    "figure.scale",
    h("figcaption", title),
    h("div.ramp", { style: { background: `linear-gradient(to right, ${stops})` } }),
    h(
      "div.ends",
      labels.map((label) => h("span", label)),
    ),
  );

export const meter = (share, background) =>
  h("span.meter", h("i", { style: { width: `${100 * share}%`, background } }));

// What a comparison found, as the content of cards.

import { reworded } from "../api/messages.js";
import { OVER, UNDER, key } from "../ui/colours.js";
import { facts, h, heading, picks, some, worded } from "../ui/dom.js";
import { count, length, percent, signed, whole } from "../ui/text.js";

// The sign says what the colour does.
const VERDICTS = {
  same: ["=", "The same shape, within the tolerance."],
  mirrored: ["⇄", "One is the mirror image of the other."],
  scaled: ["×", "The same shape at another size."],
  partial: ["⊂", "The first is a piece of the second."],
  different: ["≠", "Even at their best fit, they differ."],
  undecided: ["?", "The data cannot tell."],
};
// The service tells them from the source to the target, and the page from the reference.
const CHANGES = {
  removed: "not in the reference",
  added: "only in the reference",
  moved: "moved",
  changed: "changed",
};

export const badge = (verdict) =>
  h(`span.badge.${verdict}`, h("span", { "aria-hidden": "true" }, VERDICTS[verdict][0]), verdict);

export function usage({ verdict }, { name, count: times }) {
  const verb = verdict === "same" ? "uses" : "has the like part";
  return `${verb} ${name} in ${count(times, "place")}`;
}

export function verdictCard(found, component) {
  const { verdict, reason, signed: range, coverage, tolerance } = found;
  const units = unitsOf(found);
  const plain = (value) => (Math.abs(value) < tolerance / 1000 ? 0 : value); // less rounding
  const resized =
    verdict !== "same" && Math.abs(found.scale - 1) > 1e-3 && `× ${length(found.scale)}`;
  const meaning = reason ? worded(reworded(reason)) : VERDICTS[verdict][1];
  return [
    h("header.verdict", badge(verdict), h("p", meaning)),
    facts([
      ["Component", component && `${component.name} × ${component.count}`],
      ["Farthest above", signed(plain(Math.max(range.max, 0)), units)],
      ["Farthest below", signed(plain(Math.min(range.min, 0)), units)],
      ["Tolerance", length(tolerance, units)],
      ["RMS deviation", length(plain(found.rmse), units)],
      ["Within it", `${percent(coverage.source)} of the first`],
      ["Covered", `${percent(coverage.target)} of the second`],
      ["To fit", [resized, found.reflected && "mirrored"].filter(Boolean).join(", ")],
      ["Unit assumed", found.assumed_units],
    ]),
  ];
}

export const unitsOf = (found) => found.units ?? found.assumed_units;

export function regionsCard(found, onchoose) {
  const [{ regions }, units] = [found, unitsOf(found)];
  const area = (value) =>
    units === "m" && value < 0.01
      ? `${length(value * 1e6)} mm²`
      : length(value, units && `${units}²`);
  const row = ({ change, depth, area: size }, index) => [
    key((depth > 0 ? OVER : UNDER)[1], `${index + 1}. ${change}`),
    h("span.note", area(size)),
    h("strong", signed(depth, units)),
  ];
  return regions.length && [heading("Where material differs"), picks(regions, row, onchoose)];
}

export function changesCard(changes) {
  const all = Object.entries(CHANGES).flatMap(([kind, words]) =>
    changes[kind].map((each) => ({ ...each, words })),
  );
  const row = ({ name, count: times, words }) =>
    h("li.pick", h("span", name), h("span.note", words), h("strong", `× ${times}`));
  return [
    heading("Components", `${whole(changes.unchanged)} unchanged`),
    some(h("ol.picks"), all, row),
  ];
}

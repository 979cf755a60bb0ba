// The answers about one shape, as the content of cards.

import { key } from "./colours.js";
import { field, h } from "./dom.js";
import { percent, spoken } from "./words.js";

const heading = (title, model) => h("header", h("h2", title), h("span.note", model));

const bar = (share, background) =>
  h("span.meter", h("i", { style: { width: percent(share), background } }));

const unfamiliar = (text) => h("p.notice.warning", h("strong", "Unfamiliar. "), text);

export function classCard({ predictions: [best, ...others], model, ...answer }) {
  return [
    heading("Class", model),
    h("p.best", h("strong", spoken(best.label)), h("span", percent(best.score))),
    bar(best.score),
    answer.unfamiliar &&
      unfamiliar("This shape is probably of none of the model's classes. These are the nearest."),
    h(
      "ol.bars",
      others.map(({ label, score }) =>
        h("li", h("span", spoken(label)), bar(score), h("span", percent(score))),
      ),
    ),
    h("p.note", `Familiarity ${answer.familiarity.toFixed(2)} of 1`),
  ];
}

export function partsCard(answer, categories, chosen, onchoose) {
  const { parts, shares, colours, category } = answer;
  const option = (value, label) => h("option", { value, selected: value === chosen }, label);
  const select = h(
    "select",
    { onchange: () => onchoose(select.value) },
    option("", chosen ? "automatic" : `${spoken(category)} (automatic)`),
    categories.map((name) => option(name, spoken(name))),
  );
  const row = (part, i) =>
    h(
      shares[i] ? "li" : "li.absent",
      key(colours[i], spoken(part)),
      bar(shares[i], colours[i]),
      h("span", shares[i] ? percent(shares[i], shares[i] < 0.01 ? 1 : 0) : "none"),
    );
  return [
    heading("Parts", answer.model),
    answer.unfamiliar &&
      unfamiliar("The parts model does not know this kind of shape, so these parts are a guess."),
    h("ul.bars", { "aria-label": "Legend of parts" }, parts.map(row)),
    h("div.inline", field("Category", select)),
  ];
}

/** `poses` are {degrees, best}: the shape as it came, and then each turn. */
export function posesCard(poses, note) {
  const turns = poses.slice(1);
  const held = turns.filter(({ best }) => best.label === poses[0].best.label).length;
  const row = ({ degrees, best }) =>
    h(
      "li",
      h("span", degrees === undefined ? "As it came" : `Turned ${Math.round(degrees)}°`),
      h("strong", spoken(best.label)),
      h("span", percent(best.score)),
    );
  return [
    heading("Poses", turns.length && `same class in ${held} of ${turns.length}`),
    h("ol.bars", [poses[0], ...turns.slice(-3)].map(row)),
    !turns.length && h("p.note", "Random pose turns the shape and sends it again."),
    note && h("p.note", note),
  ];
}

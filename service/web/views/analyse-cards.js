// The cards that name a shape and its parts.

import { knowsWords, models } from "../api/catalogue.js";
import { call } from "../api/requests.js";
import { key, meter } from "../ui/colours.js";
import { card, field, fill, form, h, heading, latest, waiting, warning } from "../ui/dom.js";
import { percent, spoken } from "../ui/text.js";

const scores = (predictions) =>
  h(
    "ol.bars",
    predictions.map(({ label, score }) =>
      h("li", h("span", spoken(label)), meter(score), h("span", percent(score))),
    ),
  );

export function classCard({ predictions, model, unfamiliar, familiarity }, known) {
  const [best, ...others] = predictions;
  const nearest = predictions.slice(0, 3).map(({ label }) => spoken(label));
  return [
    heading("Class", model),
    unfamiliar
      ? [
          h("p.best", h("strong", "Not known")),
          h("p", "It fits none of this model's classes."),
          h("p.note", `The least unlike it: ${nearest.join(", ")}.`),
        ]
      : [
          h("p.best", h("strong", spoken(best.label)), h("span", percent(best.score))),
          meter(best.score),
          scores(others),
        ],
    h(
      "details.note",
      h(
        "summary",
        `The ${known.length} known classes`,
        h("span", `Familiarity ${familiarity.toFixed(2)}`),
      ),
      h("p", known.map(spoken).join(", ")),
    ),
  ];
}

/** The list of categories stays in place between answers, or typing in it would start afresh. */
export function makePartsCard(onchoose) {
  const [element, body] = [card("Parts"), h("div.contents")];
  const categories = h("select", { onchange: onchoose });

  function reset() {
    fill(categories);
    fill(element, waiting("Finding parts"));
  }

  function show({ parts, shares, colours, category, model, unfamiliar }, known) {
    const row = (part, i) =>
      h(
        shares[i] ? "li" : "li.absent",
        key(colours[i], spoken(part)),
        meter(shares[i], colours[i]),
        h("span", shares[i] ? percent(shares[i], shares[i] < 0.01 ? 1 : 0) : "none"),
      );
    const unknown = unfamiliar && !categories.value;
    const legend = h("ul.bars", { "aria-label": "Legend of parts" }, parts.map(row));
    const guess = () => h("details.note", h("summary", `Its guess: ${spoken(category)}`), legend);
    fill(
      body,
      heading(unknown ? "Parts" : `Parts: ${spoken(category)}`, model),
      unknown ? [h("p", "Not known for this kind of shape."), guess()] : legend,
    );
    if (categories.firstChild) return;
    const option = (value) => h("option", { value }, spoken(value) || "(automatic)");
    fill(categories, ["", ...known].map(option));
    fill(element, body, h("div.inline", field("Category", categories)));
  }

  return { element, reset, show, chosen: () => categories.value };
}

/** It shows only if a loaded bundle knows words. */
export function makeOwnLabels() {
  let file;
  const [element, results] = [card("Your own labels"), h("div.contents")];
  const input = h("input", { placeholder: "office chair, stool, bench", "aria-label": "Labels" });
  const asking = latest(results);
  const question = form("row.nowrap", () => ask(file), input, h("button.button.plain", "Ask"));

  function ask(wanted) {
    file = wanted;
    asking(async (signal) => {
      const model = (await models()).find(knowsWords)?.name;
      if (!model) return;
      if (!element.firstChild) fill(element, heading("Your own labels", model), question, results);
      const label = [...new Set(input.value.split(",").map((each) => each.trim()))].filter(Boolean);
      if (label.length < 2) {
        return fill(results, label.length && warning("Give two or more, with commas between."));
      }
      fill(results, waiting("Choosing"));
      const query = { model, label, top_k: label.length };
      const { predictions, unfamiliar } = await call("classify", { file, query, signal });
      fill(results, unfamiliar && warning("It is probably none of these."), scores(predictions));
    });
  }

  return { element, ask };
}

// Filters and metadata as people type them: `material = steel, mass < 5`, or the API's own JSON.

import { field, h } from "./dom.js";

const BOUNDS = { ">": "gt", ">=": "gte", "<": "lt", "<=": "lte" };

function clauses(text) {
  return text
    .split(",")
    .filter((clause) => clause.trim())
    .map((clause) => {
      const match = clause.match(/^([^<>=]+)(<=|>=|<|>|=)(.+)$/);
      if (match) return match.slice(1).map((piece) => piece.trim());
      throw new Error(`“${clause.trim()}” is not understood. Write it as in: material = steel`);
    });
}

/** A number that reads back as it was typed, a boolean or quoted text is that; the rest is text. */
function valueOf(text) {
  if (/^-?(0|[1-9]\d{0,14})(\.\d+)?$/.test(text)) return Number(text);
  if (text === "true" || text === "false") return text === "true";
  return text.replace(/^"(.*)"$/, "$1");
}

function asJson(text, merge) {
  if (text.trim().startsWith("{")) return text;
  const fields = Object.create(null);
  for (const [name, sign, value] of clauses(text)) fields[name] = merge(sign, value, fields[name]);
  return JSON.stringify(fields);
}

export const metadataJson = (text) =>
  asJson(text, (sign, value) => {
    if (sign === "=") return valueOf(value);
    throw new Error(`Metadata takes =, not ${sign}. Write it as in: material = steel`);
  });

const filterJson = (text) =>
  asJson(text, (sign, value, earlier) => ({
    ...earlier,
    ...(sign === "="
      ? { in: value.split("|").map((each) => valueOf(each.trim())) }
      : { [BOUNDS[sign]]: valueOf(value) }),
  }));

/** A form of filters, after the given fields. `query()` throws if they are not understood. */
export function filterForm(onapply, ...fields) {
  const size = (name) => h("input.short", { name, type: "number", min: 0, step: "any" });
  const filter = h("input", { name: "filter", placeholder: "material = steel, mass < 5" });
  const element = h(
    "form.filters",
    { autocomplete: "off", onsubmit: (event) => (event.preventDefault(), onapply()) },
    fields,
    field("Metadata", filter),
    field("Least size", size("min_size")),
    field("Greatest size", size("max_size")),
    h("button.button.plain", "Filter"),
  );
  const query = () => ({
    ...Object.fromEntries(new FormData(element)),
    filter: filter.value.trim() && filterJson(filter.value),
  });
  return { element, query };
}

// The form that filters a collection's shapes.

import { empty, field, form, h } from "../ui/dom.js";
import { readFilter } from "./conditions.js";

/** `recalled` has its first values. With `names`, it also searches within them. */
export function filterForm(onapply, recalled, names = false) {
  const input = (name, more) => h("input", { name, value: recalled.get(name), ...more });
  const size = (name) => input(name, { class: "short", type: "number", min: 0, step: "any" });
  const element = form(
    "filters",
    () => ((applied = typed()), onapply()),
    names && field("Name contains", input("contains", { type: "search" })),
    field("Metadata", input("filter", { placeholder: "material = steel, mass < 5" })),
    field("Least size", size("min_size")),
    field("Greatest size", size("max_size")),
    h("button.button.plain", "Filter"),
  );
  const typed = () => Object.fromEntries(new FormData(element));
  let applied = typed();

  function nothing(title) {
    const { meaning } = readFilter(applied.filter);
    return empty(title, `${meaning && `It looked for those whose ${meaning}. `}Loosen the filter.`);
  }

  return {
    element,
    nothing,
    values: () => applied,
    isSet: () => Object.values(applied).some(Boolean),
    /** It throws if they are not understood. */
    query: () => ({ ...applied, filter: readFilter(applied.filter).json }),
  };
}

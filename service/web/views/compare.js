// The view of two files, one laid on the other.

import { UNITS, sampleFile } from "../api/catalogue.js";
import { drawingOfFile } from "../api/drawings.js";
import { call } from "../api/requests.js";
import { makeComparison } from "../comparing/comparison.js";
import { address, queryOf, setQuery } from "../ui/address.js";
import { button, choice, field, fill, form, h, select } from "../ui/dom.js";
import { firstOf, picker } from "../ui/files.js";
import { workbench } from "./workbench.js";

const SAMPLES = { revision: "bracket-revised", scan: "bracket-scan", mirror: "bracket-mirrored" };
const ROLES = { source: "Scan or revision", target: "Reference" };

export function compareView() {
  let [files, sample, begun] = [{}, null, false];
  const recalled = new URLSearchParams(address().query);
  const comparison = makeComparison();
  const { stage } = comparison;
  const chips = choice("Samples", Object.keys(SAMPLES), openSample, "chip");
  const names = { source: h("span.file"), target: h("span.file") };
  const tolerance = h("input.short", { placeholder: "auto", value: recalled.get("tolerance") });
  const units = select({ onchange: compare }, [["", "not known"], ...UNITS]);
  const resizing = h("input", { type: "checkbox", onchange: compare });
  units.value = recalled.get("units") ?? "";
  resizing.checked = recalled.has("allow_scale");

  const options = () => ({
    tolerance: tolerance.value.trim(),
    units: units.value,
    allow_scale: resizing.checked || null,
  });

  function openSample(name) {
    stage.load("Reading the samples", async (signal) => {
      const pair = [SAMPLES[name], "bracket"].map((each) => sampleFile(each, signal));
      const [source, target] = await Promise.all(pair);
      use({ source, target }, name);
    });
  }

  /** One's own file is never compared with a sample that was left over. */
  const useOwn = (given) => use({ ...(sample ? {} : files), ...given }, null);

  function use(given, from) {
    [files, sample] = [given, from];
    chips.set(sample);
    for (const role in ROLES) fill(names[role], files[role]?.name ?? "Choose a file");
    compare();
  }

  function compare() {
    const [pair, query] = [files, options()];
    if (element.isConnected) setQuery(queryOf(query));
    if (sample) query.units = "mm";
    const missing = Object.keys(ROLES).find((role) => !pair[role]);
    if (missing) return comparison.invite(`Now choose the ${ROLES[missing].toLowerCase()}.`);
    const ask = (more, signal, as) =>
      call("compare", { files: pair, query: { ...query, ...more }, signal, as });
    stage.load("Aligning", async (signal) => {
      const reading = { units: query.units };
      const from = await drawingOfFile(pair.source, signal, reading);
      const [onto, found] = await Promise.all([
        drawingOfFile(pair.target, signal, { ...reading, upright: true }),
        ask({ deviations: true }, signal),
      ]);
      comparison.show({ found, from, onto, names: [pair.source.name, pair.target.name], ask });
    });
  }

  function take(found) {
    const [first, second] = firstOf(found, 2);
    if (second) use({ source: first, target: second }, null);
    else useOwn({ [!sample && files.source && !files.target ? "target" : "source"]: first });
  }

  const slot = (role) => {
    const words = [h("span.note", ROLES[role]), names[role]];
    return picker(words, ([{ file }]) => useOwn({ [role]: file }), { kind: "slot" });
  };
  const swap = () => use({ source: files.target, target: files.source }, sample);
  const element = workbench({
    title: "Compare two shapes",
    text: "Lay a scan or a revision on its reference, from any pose, and see where they differ.",
    sources: [
      h("div.slots", slot("source"), button("Swap", swap, "quiet"), slot("target")),
      h("span.note.invitation", "or drop both here, or try"),
      chips.element,
    ],
    stage,
    cards: [
      comparison.cards,
      form(
        "card.options",
        compare,
        field("Tolerance", tolerance),
        field("Unit, if unstated", units),
        h("button.button.plain", "Compare"),
        h("label.check", resizing, "Allow any change of size"),
      ),
    ],
  });
  return {
    element,
    enter() {
      setQuery(queryOf(options()));
      if (!begun) openSample("revision");
      begun = true;
    },
    drop: () => ({ hint: "Drop a scan or a revision, and its reference", take }),
  };
}

// The list of collections.

import { call, inCollection } from "./api.js";
import { ask } from "./dialogs.js";
import { button, empty, field, fill, h, latest, waiting } from "./dom.js";
import { thumbnail } from "./thumbnails.js";
import { count } from "./words.js";

const UNITS = ["um", "mm", "cm", "m", "km", "in", "ft", "us-ft"];

export const addressOf = (...pieces) => `#/${inCollection(...pieces)}`;

export function collectionsView() {
  const list = h("div", waiting("Loading"));
  const life = new AbortController();
  const maker = () => button("New collection", create, "primary");
  const text = "A collection keeps shapes, and finds those like a given one, in any pose.";
  latest(list)(async () => {
    const { collections } = await call("collections");
    if (!collections.length) fill(list, empty("No collections yet", text, maker()));
    else fill(list, h("div.shelves", collections.map((each) => shelf(each, life.signal))));
  });
  const title = h("div", h("h1", "Collections"), h("p", "Search a library by shape, not by name."));
  const element = h("div.stack", h("header.top", title, maker()), list);
  return { element, leave: () => life.abort() };
}

function shelf({ name, count: total, units }, signal) {
  const covers = h("div.covers");
  call(inCollection(name, "shapes"), { query: { limit: 3 }, signal }).then(
    ({ shapes }) => fill(covers, shapes.map(({ id }) => thumbnail(name, id, signal))),
    () => {}, // the card serves without pictures
  );
  const detail = h("span.note", count(total, "shape"), units && ` · ${units}`);
  return h("a.card.shelf", { href: addressOf(name) }, covers, h("strong", name), detail);
}

function create() {
  const units = h(
    "select",
    { name: "units" },
    h("option", { value: "" }, "unknown"),
    UNITS.map((unit) => h("option", unit)),
  );
  ask({
    title: "New collection",
    content: [
      field("Name", h("input", { name: "name", required: true, autocomplete: "off" })),
      field("Unit of files that state none, such as STL", units),
    ],
    action: "Create",
    async act({ name, units }) {
      await call(inCollection(name.trim()), { method: "PUT", query: { units } });
      location.hash = addressOf(name.trim());
    },
  });
}

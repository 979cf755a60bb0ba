// The list of collections.

import { UNITS, knowsWords, models } from "../api/catalogue.js";
import { call, inCollection } from "../api/requests.js";
import { addressOf } from "../ui/address.js";
import { ask } from "../ui/dialogs.js";
import { button, empty, field, fill, h, latest, select, waiting } from "../ui/dom.js";
import { count } from "../ui/text.js";
import { thumbnail } from "./thumbnails.js";

export function collectionsView() {
  let loaded = [];
  const list = h("div.stack", waiting("Loading"));
  const life = new AbortController();
  const maker = () => button("New collection", () => create(loaded), "primary");
  const text = "A collection keeps shapes, and finds those like a given one, in any pose.";
  latest(list)(async () => {
    const [{ collections }, all] = await Promise.all([call("collections"), models()]);
    loaded = all;
    if (!collections.length) fill(list, empty("No collections yet", text, maker()));
    else
      fill(
        list,
        h(
          "div.shelves",
          collections.map((each) => shelf(each, life.signal)),
        ),
      );
  });
  const title = h("div", h("h1", "Collections"), h("p", "Search a library by shape, not by name."));
  const element = h("div.stack", h("header.top", title, maker()), list);
  return { element, leave: () => life.abort() };
}

function shelf({ name, count: total, units }, signal) {
  const covers = h("div.covers");
  call(inCollection(name, "shapes"), { query: { limit: 3 }, signal }).then(
    ({ shapes }) =>
      fill(
        covers,
        shapes.map(({ id }) => thumbnail(name, id, signal)),
      ),
    () => {}, // the card serves without pictures
  );
  const detail = h("span.note", count(total, "shape"), units && ` · ${units}`);
  const href = addressOf("collections", name);
  return h("a.card.shelf", { href }, covers, h("strong", name), detail);
}

function create(loaded) {
  const wordy = loaded.filter(knowsWords).map(({ name }) => [name, `shape and words (${name})`]);
  const plain = loaded.find((model) => model.tasks.includes("embed") && !knowsWords(model));
  const units = select({ name: "units" }, [["", "not known"], ...UNITS]);
  ask({
    title: "New collection",
    content: [
      field("Name", h("input", { name: "name", required: true, autocomplete: "off" })),
      field("Unit of files that state none, such as STL", units),
      wordy.length &&
        field(
          "Search by",
          select({ name: "model" }, [[plain.name, `shape (${plain.name})`], ...wordy]),
        ),
    ],
    action: "Create",
    async act({ name: typed, ...query }) {
      const name = typed.trim();
      if (/^\.*$|\//.test(name)) throw new Error("A name needs a letter or digit, and no “/”.");
      await call(inCollection(name), { method: "PUT", query });
      location.hash = addressOf("collections", name);
    },
  });
}

// One collection, and its tabs.
//
// A tab is made from the name, and a signal that aborts when the collection is left. It has an
// `element`, and may have `enter()` and a `drop`.

import { add } from "./adding.js";
import { call, inCollection } from "./api.js";
import { browseTab } from "./browse.js";
import { onChange } from "./changes.js";
import { addressOf } from "./collections.js";
import { ask } from "./dialogs.js";
import { button, failure, fill, h, latest } from "./dom.js";
import { duplicatesTab } from "./duplicates.js";
import { picker } from "./files.js";
import { searchTab } from "./search.js";
import { count } from "./words.js";

const TABS = { shapes: browseTab, search: searchTab, duplicates: duplicatesTab };

export function collectionView(name) {
  const [tabs, life] = [{}, new AbortController()];
  let [open, total] = [null, null];
  const [detail, body] = [h("p"), h("div")];
  const take = (found) => add(name, found);
  const links = Object.keys(TABS).map((tab) => h("a", { href: addressOf(name, tab) }, tab));
  const actions = h(
    "div.row",
    picker("Add files", take, { kind: "primary", many: true }),
    picker("Add a folder", take, { folder: true }),
    button("Delete collection", remove, "quiet"),
  );
  const nav = h("nav.tabs", { "aria-label": "Tabs" }, links);
  const title = h("div", h("h1", name), detail);
  const element = h("div.stack", h("header.top", title, actions), nav, body);
  const describing = latest(detail, (error) => fill(element, h("h1", name), failure(error)));

  function describe() {
    describing(async (signal) => {
      const { count: shapes, units, model } = await call(inCollection(name), { signal });
      total = count(shapes, "shape");
      fill(detail, [total, units, model].filter(Boolean).join(" · "));
    });
  }

  function remove() {
    ask({
      title: "Delete this collection?",
      content: h("p", h("strong", name), ` and its ${total ?? "shapes"} will be gone for good.`),
      action: "Delete",
      danger: true,
      async act() {
        await call(inCollection(name), { method: "DELETE" });
        location.hash = "#/collections";
      },
    });
  }

  describe();
  onChange(name, describe, life.signal);
  return {
    element,
    enter(wanted) {
      const tab = Object.hasOwn(TABS, wanted) ? wanted : "shapes";
      open = tabs[tab] ??= TABS[tab](name, life.signal);
      for (const link of links) link.ariaCurrent = link.textContent === tab ? "page" : null;
      fill(body, open.element);
      open.enter?.();
    },
    leave: () => life.abort(),
    drop: () => open.drop ?? { hint: `Drop files or folders to add them to ${name}`, take },
  };
}

// One collection, and its tabs.
//
// A tab is made from the `name`, a signal `life` that aborts when it is given up, the query that
// the address has `recalled`, and `keep(values)`, which changes that query. It has an `element` and
// `refresh()`, and may have a `drop`.

import { call, inCollection } from "../api/requests.js";
import { address, addressOf, queryOf, setQuery } from "../ui/address.js";
import { ask } from "../ui/dialogs.js";
import { button, failure, fill, h, latest } from "../ui/dom.js";
import { picker } from "../ui/files.js";
import { count } from "../ui/text.js";
import { add } from "./adding.js";
import { browseTab } from "./browse.js";
import { announce, listen } from "./changes.js";
import { duplicatesTab } from "./duplicates.js";
import { searchTab } from "./search.js";

const TABS = { shapes: browseTab, search: searchTab, duplicates: duplicatesTab };
const RECOUNT_AFTER = 1000; // milliseconds

export function collectionView(name) {
  const [tabs, life] = [{}, new AbortController()];
  let [open, counted] = [null, 0];
  const [detail, problem, body] = [h("p"), h("div"), h("div")];
  const take = (found) => add(name, found);
  const links = Object.keys(TABS).map((tab) =>
    h("a", { href: addressOf("collections", name, tab) }, tab),
  );
  const actions = h(
    "div.row",
    picker("Add files", take, { kind: "primary", many: true }),
    picker("Add a folder", take, { folder: true }),
    button("Delete collection", () => describing(remove), "quiet"),
  );
  const nav = h("nav.tabs", { "aria-label": "Tabs" }, links);
  const title = h("div", h("h1", name), detail);
  const element = h("div.stack", h("header.top", title, actions), problem, nav, body);
  const describing = latest(problem, (error, retry) => {
    const notice = failure(error, () => (retry(), open.refresh()));
    if (error.status !== 404) return fill(problem, notice);
    fill(element, title, notice, h("a.button.link", { href: "#/collections" }, "All collections"));
  });

  async function describe(signal) {
    counted = performance.now();
    const card = await call(inCollection(name), { signal });
    fill(detail, [count(card.count, "shape"), card.units, card.model].filter(Boolean).join(" · "));
    return card;
  }

  /** It counts afresh, since others may have added shapes. */
  async function remove(signal) {
    const card = await describe(signal);
    const holding = ` and its ${count(card.count, "shape")} will be gone for good.`;
    ask({
      title: "Delete this collection?",
      content: h("p", h("strong", name), holding),
      action: "Delete",
      danger: true,
      async act() {
        await call(inCollection(name), { method: "DELETE", query: { if_serial: card.serial } });
        announce(name, "deleted");
        location.hash = "#/collections";
      },
    });
  }

  function makeTab(kind, link, query) {
    const ending = new AbortController();
    const tab = { end: () => ending.abort() };
    const keep = (kept) => {
      link.href = addressOf("collections", name, kind) + (tab.query = kept);
      if (open === tab && !life.signal.aborted) setQuery(kept);
    };
    const given = { name, life: ending.signal, recalled: new URLSearchParams(query) };
    keep(query);
    return Object.assign(tab, TABS[kind]({ ...given, keep: (values) => keep(queryOf(values)) }));
  }

  function enter(wanted) {
    const [kind, { query }] = [Object.hasOwn(TABS, wanted) ? wanted : "shapes", address()];
    const link = links[Object.keys(TABS).indexOf(kind)];
    if (tabs[kind]?.query !== query) {
      tabs[kind]?.end();
      tabs[kind] = makeTab(kind, link, query);
    }
    open = tabs[kind];
    for (const each of links) each.ariaCurrent = each === link ? "page" : null;
    fill(body, open.element);
    refresh();
  }

  function refresh() {
    describing(describe);
    open.refresh();
  }

  const recount = () => performance.now() > counted + RECOUNT_AFTER && describe().catch(() => {});
  listen(name, "changed", refresh, life.signal);
  listen(name, "grown", recount, life.signal);
  return {
    element,
    enter,
    leave() {
      life.abort();
      for (const tab of Object.values(tabs)) tab.end();
    },
    drop: () => open.drop ?? { hint: `Drop files or folders to add them to ${name}`, take },
  };
}

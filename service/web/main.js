// Which view the address names.
//
// A view has an `element`, and may have `enter(...rest of the address)`, `leave()` and `drop()`.

import { onKeyChange } from "./api/key.js";
import { collectionView } from "./collections/collection.js";
import { collectionsView } from "./collections/list.js";
import { address } from "./ui/address.js";
import { fill } from "./ui/dom.js";
import { acceptDrops } from "./ui/files.js";
import { analyseView } from "./views/analyse.js";
import { assemblyView } from "./views/assembly.js";
import { compareView } from "./views/compare.js";
import { scanView } from "./views/scan.js";

const VIEWS = { "": analyseView, compare: compareView, scan: scanView, assembly: assemblyView };
const main = document.querySelector("main");
const kept = {}; // those views, with their files, while others are open
let [current, place] = [null, null];

function route() {
  const [first, name, ...rest] = address().pieces;
  const stored = first === "collections";
  const section = stored || Object.hasOwn(VIEWS, first) ? first : "";
  const next = stored ? `collections/${name ?? ""}` : section;
  if (next !== place) {
    document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
    current?.leave?.();
    if (stored) current = name ? collectionView(name) : collectionsView();
    else current = kept[section] ??= VIEWS[section]();
    place = next;
    fill(main, current.element);
    scrollTo(0, 0);
  }
  current.enter?.(...rest);
  for (const link of document.querySelectorAll(".bar nav a")) {
    const open = link.hash === `#/${section}`;
    link.ariaCurrent = open ? "page" : null;
    if (open) document.title = `${(stored && name) || link.textContent} · anypose`;
  }
}

addEventListener("hashchange", route);
acceptDrops(() => current.drop?.());
onKeyChange(() => {
  place = null;
  route();
});
route();

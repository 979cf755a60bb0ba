// Which view the address names.
//
// A view has an `element`, and may have `enter(...rest of the address)`, `leave()` and `drop()`.

import { analyseView } from "./analyse.js";
import { collectionView } from "./collection.js";
import { collectionsView } from "./collections.js";
import { fill } from "./dom.js";
import { acceptDrops } from "./files.js";
import { onKeyChange } from "./key.js";

const main = document.querySelector("main");
let analyse; // kept, with its shape, while other views are open
let [current, place] = [null, null];

function pieces() {
  try {
    return location.hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}

function route() {
  const [section, name, ...rest] = pieces();
  const stored = section === "collections";
  const next = stored ? `collections/${name ?? ""}` : "";
  if (next !== place) {
    document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
    current?.leave?.();
    if (stored) current = name ? collectionView(name) : collectionsView();
    else current = analyse ??= analyseView();
    place = next;
    fill(main, current.element);
    scrollTo(0, 0);
  }
  current.enter?.(...rest);
  document.title = stored ? `${name || "Collections"} · anypose` : "anypose";
  document.querySelector("#to-analyse").ariaCurrent = stored ? null : "page";
  document.querySelector("#to-collections").ariaCurrent = stored ? "page" : null;
}

addEventListener("hashchange", route);
acceptDrops(() => current.drop?.());
onKeyChange(() => {
  place = null;
  route();
});
route();

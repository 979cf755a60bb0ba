// Pictures of stored shapes. An image's own request could not carry the key, so they are fetched.

import { call, inCollection } from "../api/requests.js";
import { h } from "../ui/dom.js";

const loaders = new WeakMap();
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      watcher.unobserve(target);
      loaders.get(target)();
    }
  },
  { rootMargin: "300px" },
);

/** It loads when it comes near the screen, unless the signal has aborted. */
export function thumbnail(collection, id, signal) {
  const frame = h("span.thumbnail");
  loaders.set(frame, async () => {
    const path = inCollection(collection, "thumbnails", id);
    const picture = await call(path, { as: "blob", signal }).catch(() => null);
    if (!picture) return; // it has been deleted, or its page left
    const src = URL.createObjectURL(picture);
    frame.append(h("img", { src, alt: "", onload: () => URL.revokeObjectURL(src) }));
  });
  watcher.observe(frame);
  signal.addEventListener("abort", () => watcher.unobserve(frame));
  return frame;
}

/** An id, with its folders set apart. */
export function label(id) {
  const cut = id.lastIndexOf("/") + 1;
  const folders = cut && h("span", id.slice(0, cut));
  return h("span.id", h("strong", id.slice(cut)), folders);
}

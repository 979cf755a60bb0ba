// Adding files to a collection. It goes on, in the tray, whichever view is open.

import { call, inCollection, sampleFile, sampleNames } from "./api.js";
import { announceChange } from "./changes.js";
import { metadataJson } from "./conditions.js";
import { ask } from "./dialogs.js";
import { button, field, fill, h, worded } from "./dom.js";
import { count, whole } from "./words.js";

const AT_ONCE = 3;
const MOST_LISTED = 200;
const HOPELESS = [401, 403, 404, 503]; // the next file would fare no better
const UNKNOWN_FORMAT = 415;

export function add(name, found) {
  const metadata = h("input", { name: "metadata", placeholder: "material = steel, rev = 2" });
  const replace = h("input", { type: "checkbox", name: "replace" });
  ask({
    title: `Add ${count(found.length, "file")} to ${name}`,
    content: [
      h("p.note", "Each is stored under its name, with its folders."),
      field("Metadata for all of them (optional)", metadata),
      h("label.check", replace, "Replace shapes of the same name, and their metadata"),
    ],
    action: "Add",
    act: (values) => void store(name, found, metadataJson(values.metadata), replace.checked),
  });
}

export async function addSamples(name) {
  const files = await Promise.all((await sampleNames()).map((sample) => sampleFile(sample)));
  store(name, files.map((file) => ({ file, path: file.name, loose: true })), "{}", false);
}

async function store(name, found, metadata, replace) {
  const tally = { added: 0, "already there": 0, skipped: 0, failed: 0 };
  const [title, failures] = [h("strong"), h("ul.failures")];
  const status = h("p.note", { role: "status" });
  const progress = h("progress", { max: found.length, value: 0, "aria-label": "Files done" });
  const action = h("span", button("Stop", () => (stopped = true), "quiet"));
  const panel = h("section.card.adding", h("header", title, action), progress, status, failures);
  const hold = (event) => event.preventDefault();
  const refused = new Map();
  let [next, stopped] = [0, false];

  function report() {
    const counts = Object.entries(tally).filter(([what, number]) => number || what === "added");
    fill(status, counts.map(([what, number]) => `${whole(number)} ${what}`).join(" · "));
    fill(title, `${name}: ${whole(progress.value)} of ${count(found.length, "file")}`);
  }

  async function put({ file, path, loose }) {
    try {
      if (!replace && (await isStored(name, path))) return "already there";
      await call(inCollection(name, "shapes", path), { method: "PUT", file, query: { metadata } });
      return "added";
    } catch (error) {
      stopped ||= HOPELESS.includes(error.status);
      if (tally.failed + tally.skipped < MOST_LISTED) list(path, error.message);
      return error.status === UNKNOWN_FORMAT && !loose ? "skipped" : "failed";
    }
  }

  /** Files that are refused in the same words are listed together. */
  function list(path, cause) {
    if (refused.has(cause)) return refused.get(cause).append(`, ${path}`);
    refused.set(cause, h("strong", path));
    failures.append(h("li", refused.get(cause), h("span", worded(cause))));
  }

  async function work() {
    while (next < found.length && !stopped) {
      const outcome = await put(found[next++]);
      tally[outcome]++;
      progress.value++;
      report();
    }
  }

  report();
  document.querySelector("#tray").append(panel);
  addEventListener("beforeunload", hold);
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  removeEventListener("beforeunload", hold);
  if (next < found.length) title.append(", stopped");
  fill(action, button("Close", () => panel.remove(), "quiet"));
  if (tally.added === found.length) setTimeout(() => panel.remove(), 5000);
  announceChange(name);
}

async function isStored(name, id) {
  const { shapes } = await call(inCollection(name, "shapes"), { query: { prefix: id, limit: 1 } });
  return shapes[0]?.id === id;
}

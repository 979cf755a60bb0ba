// Adding files to a collection. It goes on, in the tray, whichever view is open.

import { sampleFile, samples } from "../api/catalogue.js";
import { call, inCollection } from "../api/requests.js";
import { ask } from "../ui/dialogs.js";
import { field, fill, h } from "../ui/dom.js";
import { count } from "../ui/text.js";
import { addingPanel } from "./adding-panel.js";
import { announce, listen } from "./changes.js";
import { readMetadata } from "./conditions.js";
import { put } from "./putting.js";

const AT_ONCE = 3;
const [GONE, UNKNOWN_FORMAT] = [404, 415];
const PARTS = ["bracket", "bracket-revised", "bracket-mirrored", "assembly"];

export function add(name, found) {
  const remarks = h("p.note", "Each is stored under its name, with its folders.");
  const oninput = ({ target }) => {
    try {
      fill(remarks, readMetadata(target.value).remarks.join(" "));
    } catch {
      fill(remarks); // it is only half typed
    }
  };
  const input = h("input", { name: "metadata", placeholder: "material = steel, rev = 2", oninput });
  ask({
    title: `Add ${count(found.length, "file")} to ${name}`,
    content: [field("Metadata for all of them (optional)", input), remarks],
    action: "Add",
    async act({ metadata }) {
      const { json } = readMetadata(metadata);
      store(await call(inCollection(name)), found, json);
    },
  });
}

export async function addSamples(name, chosen) {
  chosen ??= [...(await samples()).samples, ...PARTS];
  const files = await Promise.all(chosen.map((sample) => sampleFile(sample)));
  const found = files.map((file) => ({ file, path: file.name, loose: true }));
  await store(await call(inCollection(name)), found, "{}");
}

/** `serial` keeps a collection that is deleted meanwhile from being made again. */
function store({ name, serial }, found, metadata) {
  const [queue, life] = [[...found], new AbortController()];
  const options = { query: { metadata, if_serial: serial }, signal: life.signal };
  const hold = (event) => event.preventDefault();
  let [halt, workers] = [null, 0];
  const panel = addingPanel(name, found.length, {
    stop: () => (halt ??= {}),
    resume: run,
    requeue: (items) => (queue.push(...items), run()),
  });

  async function attempt(item) {
    try {
      panel.count(item, await put(name, item, options));
      announce(name, "grown");
    } catch (error) {
      if (await isHopeless(error)) {
        queue.unshift(item);
        halt ??= error.status === GONE ? { deleted: true } : { error };
      } else {
        const skipped = error.status === UNKNOWN_FORMAT && !item.loose;
        panel.count(item, { outcome: skipped ? "skipped" : "failed", cause: error.message });
      }
    }
  }

  /** Whether the next file would fare no better. A file too large can also cut its connection. */
  async function isHopeless({ status, mayPass }) {
    if (life.signal.aborted || status === GONE) return true;
    if (status !== 0 && status !== 500) return mayPass;
    return call(inCollection(name)).then(
      () => false,
      () => true,
    );
  }

  async function work() {
    workers++;
    while (queue.length && !halt) await attempt(queue.shift());
    if (--workers) return;
    removeEventListener("beforeunload", hold);
    panel.end(queue.length ? halt : null);
    if (!life.signal.aborted) announce(name, "changed");
  }

  function run() {
    halt = life.signal.aborted ? halt : null;
    panel.begin();
    addEventListener("beforeunload", hold);
    return Promise.all(Array.from({ length: AT_ONCE - workers }, work));
  }

  listen(name, "deleted", () => ((halt = { deleted: true }), life.abort()), life.signal);
  return run();
}

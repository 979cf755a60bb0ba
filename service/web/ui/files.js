// Files in and out. Those from a picker or a drop are each {file, path, loose}, and one that was
// found in a folder is not `loose`.

import { button, h, latest } from "./dom.js";
import { count } from "./text.js";
import { mention } from "./tray.js";

const visible = ({ path, loose }) => loose || !/(^|\/)\./.test(path);

/** A button that opens the file picker. */
export function picker(label, onpick, { kind = "plain", many = false, folder = false } = {}) {
  const input = h("input.unseen", { type: "file", multiple: many, webkitdirectory: folder });
  input.addEventListener("change", () => {
    const found = [...input.files].map((file) => ({
      file,
      path: file.webkitRelativePath || file.name,
      loose: !folder,
    }));
    input.value = ""; // so that the same file can be picked again
    if (found.some(visible)) onpick(found.filter(visible));
  });
  return h(`label.button.${kind}`, input, label);
}

/** The first files, for a view that takes no more. It says so if others are left out. */
export function firstOf(found, most = 1) {
  const used = found.slice(0, most).map(({ file }) => file);
  if (found.length > most) {
    const names = used.map(({ name }) => name).join(" and ");
    mention(`Of ${count(found.length, "file")}, only ${names} ${most > 1 ? "were" : "was"} used.`);
  }
  return used;
}

/** Buttons that each save a file. An offer is a label, the file's name, and a way to get its blob. */
export function downloads(...offers) {
  const element = h("div.row.downloads");
  const saving = latest(element);
  const save = (name, fetchBlob) => async (signal) => {
    const href = URL.createObjectURL(await fetchBlob(signal));
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  element.append(...offers.map(([label, ...file]) => button(label, () => saving(save(...file)))));
  return element;
}

/** Take drops anywhere on the page. `target()` gives the present {hint, take}, if there is one. */
export function acceptDrops(target) {
  const cover = document.querySelector("#drop");
  const wanted = () => !document.querySelector("dialog") && target();
  const hover = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    cover.textContent = wanted()?.hint ?? "";
    cover.hidden = !wanted();
    if (cover.hidden) event.dataTransfer.dropEffect = "none";
  };
  addEventListener("dragenter", hover);
  addEventListener("dragover", hover);
  cover.addEventListener("dragleave", () => (cover.hidden = true));
  addEventListener("drop", async (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    cover.hidden = true;
    const taker = wanted();
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const found = (await Promise.all(items.map(dropped))).flat().filter(visible);
    if (!found.length) mention("That folder holds no files.");
    else taker?.take?.(found);
  });
}

function dropped(item) {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  return entry?.isDirectory ? walk(entry) : { file, path: file.name, loose: true };
}

async function walk(entry) {
  if (entry.isFile) {
    // One that cannot be opened goes on as an empty file, to be listed among the failures.
    const opening = new Promise((done, fail) => entry.file(done, fail));
    const file = await opening.catch(() => new File([], entry.name));
    return [{ file, path: entry.fullPath.slice(1), loose: false }];
  }
  const [reader, found] = [entry.createReader(), []];
  for (;;) {
    const some = await new Promise((done, fail) => reader.readEntries(done, fail));
    if (!some.length) return found.flat();
    for (const each of some) found.push(await walk(each));
  }
}

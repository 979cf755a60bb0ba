// Storing one file, without ever overwriting a shape that the user has not been told of.

import { call, inCollection } from "../api/requests.js";

const CHANGED_MEANWHILE = 412;

/**
 * Resolves to {outcome}, and for "differs" also the stored shape's `etag`. The item may then be
 * put again with `replaces`, that tag, or with `beside`, for the next free name.
 */
export async function put(name, { file, path, replaces, beside }, options) {
  let raced = false;
  for (let copy = 2; ; copy++) {
    const id = beside ? path.replace(/(\.[^./]*)?$/, ` (${copy})$1`) : path;
    const there = !replaces && (await find(name, id, options.signal));
    if (there && (await holds(name, there, file))) return { outcome: "already there" };
    if (there && beside) continue;
    if (there) return { outcome: "differs", etag: there.etag };
    const headers = replaces ? { "If-Match": replaces } : { "If-None-Match": "*" };
    try {
      await call(inCollection(name, "shapes", id), { ...options, method: "PUT", file, headers });
      return { outcome: replaces ? "replaced" : "added" };
    } catch (error) {
      if (error.status !== CHANGED_MEANWHILE || raced) throw error;
      [raced, replaces] = [true, null];
    }
  }
}

async function find(name, id, signal) {
  const query = { prefix: id, limit: 1 };
  const { shapes } = await call(inCollection(name, "shapes"), { query, signal });
  return shapes.find((record) => record.id === id);
}

/** Browsers hash only on a secure page. On another, the kept file is fetched. */
async function holds(name, { id, file: stored }, file) {
  if (stored.bytes !== file.size || !(crypto.subtle || stored.kept)) return false;
  const bytes = new Uint8Array(await file.arrayBuffer());
  if (crypto.subtle) {
    const digest = [...new Uint8Array(await crypto.subtle.digest("SHA-256", bytes))];
    return digest.map((byte) => byte.toString(16).padStart(2, "0")).join("") === stored.sha256;
  }
  const kept = await call(inCollection(name, "files", id), { as: "arrayBuffer" });
  return new Uint8Array(kept).every((byte, i) => byte === bytes[i]);
}

// Requests to the service. Paths are relative, so the page works under a proxy's prefix.

import { askForKey, key } from "./key.js";

const BUSY_TRIES = 20;

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

/** The path of a collection, of one of its routes, or of an id under that route. */
export const inCollection = (...pieces) =>
  `collections/${pieces.map(encodeURIComponent).join("/")}`;

/** The JSON answer of `v1/path`, or with `as`, its "blob" or "arrayBuffer". A `file` is posted. */
export async function call(path, { file, method, query = {}, signal, as = "json" } = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const url = `v1/${path}${given.length ? "?" : ""}${new URLSearchParams(given)}`;
  const options = { method: method ?? (file ? "POST" : "GET"), signal };
  if (file) {
    options.body = new FormData();
    options.body.append("file", file, file.name);
  }
  for (let tries = 1; ; tries++) {
    const used = key();
    const response = await send(url, options, used);
    if (response.ok) return response[as]();
    const refusal = await refusalOf(response);
    if (response.status === 429 && tries < BUSY_TRIES) {
      await pause(Number(response.headers.get("Retry-After")) || 1);
    } else if (response.status !== 401 || (used === key() && !(await askForKey(refusal.message)))) {
      throw refusal;
    }
  }
}

async function send(url, options, key) {
  try {
    return await fetch(url, { ...options, headers: key ? { Authorization: `Bearer ${key}` } : {} });
  } catch (error) {
    if (options.signal?.aborted) throw error;
    const causes = options.body ? ", and that the file is readable and within its limit" : "";
    throw new Refusal(0, `The service did not answer. Check that it is running${causes}.`);
  }
}

async function refusalOf(response) {
  const problem = await response.json().catch(() => null); // a proxy's own page is not JSON
  const fallback = `The request failed: ${response.status} ${response.statusText}`;
  return new Refusal(response.status, problem?.detail ?? fallback);
}

export const sampleNames = async () => (await call("samples")).samples;

export const sampleFile = async (name, signal) =>
  new File([await call(`samples/${name}`, { as: "blob", signal })], `${name}.stl`);

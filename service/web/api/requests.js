// Requests to the service. Paths are relative, so the page works under a proxy's prefix.

import { pathOf, queryOf } from "../ui/address.js";
import { askForKey, key } from "./key.js";
import { reworded } from "./messages.js";
import { askForCamera, readingOf } from "./reading.js";

const BUSY_TRIES = 20;
const PASSING = [0, 401, 403, 408, 429];

class Refusal extends Error {
  constructor(status, detail) {
    super(reworded(detail));
    this.status = status;
    this.needsCamera = status === 422 && detail.includes("`intrinsics`");
    this.mayPass = PASSING.includes(status) || status >= 500 || this.needsCamera;
  }
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

/** The path of a collection, of one of its routes, or of an id under that route. */
export const inCollection = (...pieces) => pathOf("collections", ...pieces);

/**
 * The JSON answer of `v1/path`, or with `as`, its "blob" or "arrayBuffer".
 * A `file` is posted, as are `files`, by field. `json` is a body.
 */
export async function call(path, { file, files = file && { file }, query, as, ...rest } = {}) {
  const [sent, options] = [Object.values(files ?? {}), optionsOf(files, rest)];
  for (let tries = 1; ; tries++) {
    const [used, asked] = [key(), Object.assign({}, ...sent.map(readingOf), query)];
    const headers = { ...options.headers, ...(used && { Authorization: `Bearer ${used}` }) };
    const { response, body } = await send(
      `v1/${path}${queryOf(asked)}`,
      { ...options, headers },
      as,
    );
    if (response.ok) return as ? body : parsed(body);
    const refusal = refusalOf(response, body);
    if (response.status === 429 && tries < BUSY_TRIES) {
      await pause(Number(response.headers.get("Retry-After")) || 1);
    } else if (response.status === 401) {
      if (used === key() && !(await askForKey(true))) throw refusal;
    } else if (!refusal.needsCamera || !sent.length || !(await askForCamera(sent))) throw refusal;
  }
}

function optionsOf(files, { json, ...options }) {
  if (json) {
    const headers = { ...options.headers, "Content-Type": "application/json" };
    return { ...options, headers, body: JSON.stringify(json) };
  }
  if (!files) return options;
  const body = new FormData();
  for (const [name, file] of Object.entries(files)) body.append(name, file, file.name);
  return { method: "POST", ...options, body };
}

async function send(url, options, as = "text") {
  try {
    const response = await fetch(url, options);
    return { response, body: await response[response.ok ? as : "text"]() };
  } catch (error) {
    if (options.signal?.aborted) throw error;
    const causes = options.body ? ", and that the file is readable and within its limit" : "";
    throw new Refusal(0, `The service did not answer. Check that it is running${causes}.`);
  }
}

function refusalOf({ status, headers }, body) {
  if (headers.get("Content-Type")?.includes("problem+json")) {
    return new Refusal(status, JSON.parse(body).detail);
  }
  const cause = status === 413 ? "does not take a file this large" : "did not get an answer";
  return new Refusal(status, `A proxy in front of the service ${cause} (status ${status}).`);
}

/** Whole numbers too long for a double, such as serial numbers in metadata, keep their digits. */
export function parsed(text) {
  if (!JSON.rawJSON || !/(^|[:,[ ])-?\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source }) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value,
  );
}

/** A function whose promise is kept, unless it fails. */
export function once(work) {
  let promise;
  return () =>
    (promise ??= work().catch((error) => {
      promise = null;
      throw error;
    }));
}

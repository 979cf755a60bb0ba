// What the service has to offer: its models and its generated samples.

import { readAs } from "./reading.js";
import { call, once } from "./requests.js";

export const models = once(async () => (await call("models")).models);

export const knowsWords = (model) => model.tasks.includes("words");

export const samples = once(() => call("samples"));

export async function sampleFile(name, signal) {
  const { file, units } = (await samples()).files[name];
  return readAs(new File([await call(`samples/${name}`, { as: "blob", signal })], file), { units });
}

export const UNITS = ["um", "mm", "cm", "m", "km", "in", "ft", "us-ft"];

// A collection's groups of duplicates, and the job that finds them.

import { call, inCollection, pause } from "../api/requests.js";
import { button, empty, field, fill, form, h, latest, some, waiting } from "../ui/dom.js";
import { count, length, moment } from "../ui/text.js";
import { makePairs } from "./pairs.js";

const OPEN = ["queued", "running"];

export function duplicatesTab({ name, life }) {
  const pairs = makePairs(name, life);
  const [status, body] = [h("p.note", { role: "status" }), h("div.stack", waiting("Loading"))];
  const running = latest(body);
  const tolerance = h("input.short", { placeholder: "auto", title: "Such as 0.1 or 0.1mm" });
  const starter = form(
    "row.inline",
    () => running(start),
    h("button.button.primary", "Find duplicates"),
    field("Tolerance", tolerance),
  );
  const route = (...pieces) => inCollection(name, ...pieces);
  const refresh = () => running(resume);

  async function start(signal) {
    const query = { tolerance: tolerance.value.trim() };
    await call(route("duplicates"), { method: "POST", query, signal });
    refresh();
  }

  async function resume(signal) {
    const { jobs } = await call(route("jobs"), { signal });
    const job = jobs.find(({ kind, options }) => kind === "duplicates" && !options.components);
    if (job) return follow(job, signal);
    const text = "Find the parts that are stored twice: turned, mirrored, or in other units.";
    fill(body, empty("Not searched yet", text));
  }

  async function follow(job, signal) {
    tolerance.defaultValue = job.options.tolerance ?? ""; // which leaves what is being typed
    if (OPEN.includes(job.status)) {
      const progress = h("progress", { "aria-label": "Comparing" });
      const stop = () =>
        running(async () => {
          await call(route("jobs", job.id), { method: "DELETE" });
          refresh();
        });
      fill(status);
      const controls = [progress, button("Stop", stop)];
      fill(body, empty("Comparing shapes", "It goes on if you leave.", controls));
      while (OPEN.includes(job.status)) {
        if (job.total) Object.assign(progress, { max: job.total, value: job.done });
        await pause(0.4);
        job = await call(route("jobs", job.id), { signal });
      }
      fill(body, waiting("Loading"));
    }
    if (job.error) throw new Error(job.error.detail);
    show(await call(route("duplicates"), { query: { job: job.id }, signal }), job, signal);
  }

  function show({ groups, shapes, outdated }, { created, options }, signal) {
    const found = `${count(groups.length, "group")} among ${count(shapes, "shape")}`;
    const stale = outdated && `${count(outdated, "pair")} deleted or replaced since`;
    fill(status, [found, moment(created), stale].filter(Boolean).join(" · "));
    if (!groups.length) {
      const why = outdated
        ? "Shapes have changed since. Search again."
        : "No two shapes are alike.";
      return fill(body, empty(outdated ? "No duplicates left" : "No duplicates", why));
    }

    const group = ({ representative, members, units }) => {
      const member = ({ name: id, verdict, scale, deviation }) => {
        const size = verdict === "scaled" ? `${length(scale)} × the size · ` : "";
        const note = `${size}off by ${length(deviation, units)}`;
        const { tolerance, allow_scale } = options;
        const pair = { id: representative, source: { id }, options: { tolerance, allow_scale } };
        return pairs.row({ id, note, verdict, pair, signal });
      };
      const first = { id: representative, note: `and ${members.length} like it`, signal };
      return h("li", some(h("ul.hits", pairs.row(first)), members, member));
    };
    pairs.beside(body, some(h("ol.groups", { "aria-label": "Groups" }), groups, group), true);
  }

  life.addEventListener("abort", () => running(() => {}));
  return { element: h("div.stack", h("div.toolbar", starter, status), body), refresh };
}

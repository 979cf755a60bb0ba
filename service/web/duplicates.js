// A collection's groups of duplicates, and the job that finds them.

import { call, inCollection, pause } from "./api.js";
import { button, empty, field, fill, h, latest, waiting } from "./dom.js";
import { makeOverlay } from "./overlay.js";
import { count, length, moment } from "./words.js";

const AT_A_TIME = 40; // groups, or members of one
const OPEN = ["queued", "running"];

export function duplicatesTab(name, life) {
  const overlay = makeOverlay(name, life);
  const [status, body] = [h("p.note", { role: "status" }), h("div", waiting("Loading"))];
  const running = latest(body);
  const tolerance = h("input.short", { type: "number", min: 0, step: "any", placeholder: "auto" });
  const form = h(
    "form.row.inline",
    { onsubmit: (event) => (event.preventDefault(), running(start)) },
    h("button.button.primary", "Find duplicates"),
    field("Tolerance", tolerance),
  );
  const route = (...pieces) => inCollection(name, ...pieces);

  async function start(signal) {
    const query = { tolerance: tolerance.value };
    await follow(await call(route("duplicates"), { method: "POST", query, signal }), signal);
  }

  async function resume(signal) {
    const { jobs } = await call(route("jobs"), { signal });
    const job = jobs.find(({ kind }) => kind === "duplicates");
    if (job) return follow(job, signal);
    const text = "Find the parts that are stored twice: turned, mirrored, or in other units.";
    fill(body, empty("Not searched yet", text));
  }

  async function follow(job, signal) {
    if (OPEN.includes(job.status)) {
      const progress = h("progress", { "aria-label": "Comparing" });
      const stop = () =>
        running(async (next) => {
          await call(route("jobs", job.id), { method: "DELETE" });
          await resume(next);
        });
      fill(status);
      const controls = [progress, button("Stop", stop)];
      fill(body, empty("Comparing shapes", "It goes on if you leave.", controls));
      while (OPEN.includes(job.status)) {
        if (job.total) Object.assign(progress, { max: job.total, value: job.done });
        await pause(0.4);
        job = await call(route("jobs", job.id), { signal });
      }
    }
    if (job.error) throw new Error(job.error.detail);
    show(await call(route("duplicates"), { query: { job: job.id }, signal }), job, signal);
  }

  function show({ groups, shapes }, { created, options }, signal) {
    const when = moment(created);
    fill(status, `${count(groups.length, "group")} among ${count(shapes, "shape")} · ${when}`);
    if (!groups.length) return fill(body, empty("No duplicates", "No two shapes are alike."));

    const group = ({ representative, members, units }) => {
      const member = ({ name: id, verdict, scale, deviation }) => {
        const size = verdict === "scaled" ? `${length(scale)} × the size · ` : "";
        const note = `${size}off by ${length(deviation, units)}`;
        return overlay.row({ id, note, verdict, pair: [{ id }, representative, options], signal });
      };
      const first = { id: representative, note: `and ${members.length} like it`, signal };
      return h("li", some(h("ul.hits", overlay.row(first)), members, member));
    };
    overlay.beside(body, some(h("ol.groups", { "aria-label": "Groups" }), groups, group));
  }

  running(resume);
  life.addEventListener("abort", () => running(() => {}));
  return { element: h("div.stack", h("div.toolbar", form, status), body) };
}

/** Append the first few items to a list, and a button for the next few. */
function some(list, items, render) {
  const rest = items.slice(AT_A_TIME);
  const more = h("li.more", button("Show more", () => (more.remove(), some(list, rest, render))));
  list.append(...items.slice(0, AT_A_TIME).map(render), ...(rest.length ? [more] : []));
  return list;
}

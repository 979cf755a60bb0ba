// The card that tells how an add is going, and asks about files that differ from stored ones.

import { button, failure, fill, h, worded } from "../ui/dom.js";
import { count, whole } from "../ui/text.js";
import { addToTray } from "../ui/tray.js";

const MOST_LISTED = 200;
const CLOSES_AFTER = 5000; // milliseconds, if all went well

export function addingPanel(name, total, { stop, resume, requeue }) {
  const tally = { added: 0, replaced: 0, "already there": 0, differs: 0, skipped: 0, failed: 0 };
  const [refused, differing] = [new Map(), new Map()];
  const [title, action, problem] = [h("strong"), h("span"), h("div")];
  const [failures, conflicts] = [h("ul.failures"), h("ul.conflicts")];
  const status = h("p.note", { role: "status" });
  const progress = h("progress", { max: total, value: 0, "aria-label": "Files done" });
  const forAll = h(
    "div.row",
    choices(() => [...differing.keys()], " for all"),
  );
  const question = h(
    "div.stack.tight",
    h(
      "p.note",
      "Another file is stored under each of these names. Replace drops it and its metadata.",
    ),
    conflicts,
    forAll,
  );
  const header = h("header", title, action);
  const panel = h("section.card.adding", header, progress, status, problem, question, failures);

  function choices(items, suffix = "") {
    const settle = (how) => () => {
      const settled = items().map((item) => ({ ...item, ...how(differing.get(item).etag) }));
      for (const item of items()) {
        differing.get(item).row.remove();
        differing.delete(item);
        tally.differs--;
      }
      requeue(settled);
    };
    return [
      button(
        `Keep both${suffix}`,
        settle(() => ({ replaces: null, beside: true })),
      ),
      button(
        `Replace${suffix && " all"}`,
        settle((etag) => ({ replaces: etag })),
      ),
    ];
  }

  function report() {
    const counts = Object.entries(tally).filter(([what, number]) => number || what === "added");
    const said = (what, number) => (what === "differs" && number > 1 ? "differ" : what);
    progress.value = Object.values(tally).reduce((sum, number) => sum + number);
    fill(status, counts.map(([what, n]) => `${whole(n)} ${said(what, n)}`).join(" · "));
    fill(title, `${name}: ${whole(progress.value)} of ${count(total, "file")}`);
    [question.hidden, forAll.hidden] = [!differing.size, differing.size < 2];
  }

  /** Files that are refused in the same words are listed together. */
  function list(path, cause) {
    if (refused.has(cause)) return refused.get(cause).append(`, ${path}`);
    refused.set(cause, h("strong", path));
    failures.append(h("li", refused.get(cause), h("span", worded(cause))));
  }

  addToTray(panel);
  return {
    begin() {
      fill(problem);
      fill(action, button("Stop", stop, "quiet"));
      report();
    },
    count(item, { outcome, etag, cause }) {
      if (cause && tally.failed + tally.skipped < MOST_LISTED) list(item.path, cause);
      if (etag) {
        const row = h(
          "li.row",
          h("strong.spacer", item.path),
          choices(() => [item]),
        );
        differing.set(item, { etag, row });
        if (differing.size <= MOST_LISTED) conflicts.append(row);
      }
      tally[outcome]++;
      report();
    },
    /** `halt` says why files are left: an `error`, that it was `deleted`, or else a press of Stop. */
    end(halt) {
      if (halt) title.append(", stopped");
      if (halt?.error) fill(problem, failure(halt.error));
      if (halt?.deleted) fill(problem, failure(new Error("The collection was deleted.")));
      const more = halt && !halt.deleted && button("Continue", resume);
      fill(
        action,
        more,
        button("Close", () => panel.remove(), "quiet"),
      );
      if (tally.added + tally.replaced === total) setTimeout(() => panel.remove(), CLOSES_AFTER);
    },
  };
}

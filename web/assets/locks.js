// The files that runs hold, and the tasks that wait for them.

import { h } from "./dom.js";
import { number } from "./format.js";
import { tablePanel, taskLink, taskLinks, when } from "./parts.js";
import { read } from "./store.js";

export function locksPanel() {
  // A task begins to wait with no event.
  /** @type {import("./store.js").Reading<import("../types.js").Lock[]>} */
  const reading = read("/locks", { drifts: true });
  const headings = ["File", "Task", "Held by", "Taken", "Waiting"];
  return tablePanel(
    "Locked files",
    headings,
    reading,
    ({ path, repository, task, actor, acquired_at, waiting, waiters }) => ({
      key: `${repository} ${path}`,
      cells: [
        [h("code", null, path), repository && h("p.remark", null, `in ${repository}`)],
        taskLink(task),
        actor,
        when(acquired_at),
        waiting > 0 && [
          taskLinks(waiters, 20),
          waiting > waiters.length && ` and ${number(waiting - waiters.length)} more`,
        ],
      ],
    }),
  );
}

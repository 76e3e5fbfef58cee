// The programs that are kept running.

import { now } from "./api.js";
import { h } from "./dom.js";
import { capital, clip, duration, number } from "./format.js";
import { badge, meta, tablePanel, taskLink, when } from "./parts.js";
import { readStatus } from "./readings.js";
import { commandButtonFor } from "./steering.js";

/** @import { Service } from "../types.js" */

/** @param {Service} service */
function standing({ crash_loop, state, up_since }) {
  if (state === "blocked") return badge("quiet", "stopped");
  if (crash_loop) return badge("bad", "crash loop");
  return up_since ? badge("good", "up") : badge("warn", "starting");
}

/** @param {Service} service */
function cells(service) {
  const { task, title, state, up_since, pid, host, restarts, retry_at, last_exit } = service;
  /** @type {(label: string, command: "block" | "unblock" | "reclaim") => import("./dom.js").Child} */
  const button = (label, command) =>
    commandButtonFor(task, `${label}…`, command, { "aria-label": `${label} service ${task}` });
  return [
    taskLink(task, title, { "data-stop": true }),
    standing(service),
    [
      up_since && duration(now() - Date.parse(up_since)),
      meta(pid && `pid ${pid}`, host, retry_at && ["next try ", when(retry_at)]),
    ],
    number(restarts),
    last_exit && h("p.remark", null, clip(capital(last_exit), 200)),
    h(
      "div.buttons",
      null,
      state === "blocked" ? button("Start", "unblock") : [button("Restart", "reclaim"), button("Stop", "block")],
    ),
  ];
}

export function servicesPanel() {
  const headings = ["Service", "State", "Up for", "Restarts", "Last exit", ""];
  const services = { data: readStatus().data?.services };
  return tablePanel("Services", headings, services, (service) => ({ key: service.task, cells: cells(service) }));
}

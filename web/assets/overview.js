// The first page: is the fleet healthy, and what waits for me?

import { h } from "./dom.js";
import { capital, number } from "./format.js";
import { healthBanner, isOrdinary } from "./health.js";
import { inboxPanel } from "./inbox.js";
import { STATES, STATE_TONES, dot, empty, fold, panel, pending } from "./parts.js";
import { readStatus, readWhy } from "./readings.js";
import { reasonList } from "./reasons.js";
import { href } from "./route.js";
import { openRun } from "./runs.js";
import { recentRunsPanel } from "./timeline.js";

/** @import { Status } from "../types.js" */

/** Reasons that this page already shows in another form. */
const SHOWN = new Set(["question", "review", "blocked", "running", "no_work", "finished", "starting"]);

export function overview() {
  const status = readStatus();
  const waits = readWhy().data?.reasons.filter((reason) => isOrdinary(reason) && !SHOWN.has(reason.code)) ?? [];
  return [
    healthBanner(),
    status.data && counts(status.data),
    h(
      "div.split",
      null,
      h("div.stack", null, inboxPanel()),
      h(
        "div.stack",
        null,
        status.data ? runningPanel(status.data) : panel("Running now", {}, pending(status)),
        recentRunsPanel(),
        waits.length > 0 && panel("Why work waits", {}, reasonList(waits)),
      ),
    ),
  ];
}

/** @param {Status} status */
function counts({ tasks }) {
  const tiles = STATES.filter((state) => state !== "cancelled").map((state) =>
    h(
      "a",
      { href: href("board", { state }), class: !tasks[state] && "none" },
      h("span", null, dot(STATE_TONES[state]), capital(state)),
      h("b", null, number(tasks[state] ?? 0)),
    ),
  );
  return h("nav.counts", { "aria-label": "Tasks by state" }, tiles);
}

/** @param {Status} status */
function runningPanel({ runs, tasks }) {
  const active = runs.toSorted((a, b) => Number(a.parked) - Number(b.parked));
  const [shown, more] = fold("running", active.length, 6);
  const idle = Object.values(tasks).some(Boolean)
    ? empty("Nothing is running", "Runs appear here with their last heartbeat and their lease.")
    : empty("The board is empty", "Publish a task with New task, or with `drover add -- echo hello`.");
  const rows = active.slice(0, shown).map((run) => openRun(run, { withActor: true }));
  return panel("Running now", { count: active.length }, active.length ? h("div.rows", null, rows, more) : idle);
}

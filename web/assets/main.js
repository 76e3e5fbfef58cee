// Draws the view that the URL names, again whenever anything changes, and each second so that ages and leases move.

import { board } from "./board.js";
import { clearSelection } from "./bulk.js";
import { stayConnected } from "./connection.js";
import { daemonLog, landingLog, workerLog } from "./daemon-log.js";
import { closeDialog, dialogView } from "./dialog.js";
import { h, patch } from "./dom.js";
import { fleet } from "./fleet.js";
import { notices, topBar } from "./frame.js";
import { health } from "./health.js";
import { watchKeys } from "./keys.js";
import { landing } from "./landing.js";
import { overview } from "./overview.js";
import { empty } from "./parts.js";
import { holdingStill, watchPointer } from "./pointer.js";
import { readStatus, waitingCount } from "./readings.js";
import { drawNow, drawWith, redraw } from "./redraw.js";
import { report } from "./report.js";
import { firstReview, reviewPage } from "./review.js";
import { route } from "./route.js";
import { noteMove, restoreScroll, watchScrolling } from "./scrolling.js";
import { sweep } from "./store.js";
import { taskPage } from "./task.js";
import { toastView } from "./toast.js";

/** @typedef {{title: string, section: string, content: import("./dom.js").Child}} View */

const root = /** @type {HTMLElement} */ (document.getElementById("app"));
let drawnPath = route().path;

/**
 * @param {string} path
 * @returns {View}
 */
function view(path) {
  const [, kind, task] = /^(tasks|review)\/(\d{1,15})$/.exec(path) ?? [];
  const [, worker] = /^workers\/(\w[^/]*)$/.exec(path) ?? [];
  if (kind === "tasks") return { title: `Task ${task}`, section: "board", content: taskPage(Number(task)) };
  if (kind) return { title: `Review of task ${task}`, section: kind, content: reviewPage(Number(task)) };
  if (worker) return { title: `Log of ${worker}`, section: "fleet", content: workerLog(worker) };
  if (path === "daemon") return { title: "Daemon log", section: "fleet", content: daemonLog() };
  if (path === "landing/log") return { title: "Merge queues' log", section: "landing", content: landingLog() };
  if (path === "board") return { title: "Board", section: path, content: board() };
  if (path === "fleet") return { title: "Fleet", section: path, content: fleet() };
  if (path === "review") return { title: "Review", section: path, content: firstReview() };
  if (path === "landing") return { title: "Landing", section: path, content: landing() };
  if (path === "report") return { title: "Report", section: path, content: report() };
  if (path === "") return { title: "Overview", section: path, content: overview() };
  const content = h("div.panel", null, empty("There is no such page", "The link may have been cut short."));
  return { title: "Not found", section: path, content };
}

function draw() {
  if (readStatus().error?.status === 401) {
    const advice = "Open the address that `drover web` printed, which ends in `?token=…`. This page then carries on.";
    patch(root, h("main.locked", null, h("div.panel", null, empty("This dashboard needs its token", advice))))();
    return sweep();
  }
  const { path } = route();
  const isAnotherView = path !== drawnPath;
  drawnPath = path;
  noteMove(isAnotherView);
  if (isAnotherView && !path.startsWith("tasks/") && path !== "board") clearSelection();
  const { title, section, content } = view(path);
  const waiting = waitingCount();
  const { tone, word } = health();
  const alarm = tone === "good" || word === "Connecting" ? "" : `${word} · `;
  const fullTitle = `${waiting ? `(${waiting}) ` : ""}${alarm}${title} · drover`;
  if (document.title !== fullTitle) document.title = fullTitle;
  const page = [
    h("div.sticky", null, topBar(section), notices()),
    h("main", { key: path, tabindex: -1 }, content),
    dialogView(),
    toastView(),
  ];
  let finish = () => {};
  holdingStill(() => (finish = patch(root, page)));
  restoreScroll();
  if (isAnotherView) root.querySelector("main")?.focus({ preventScroll: true });
  finish();
  sweep();
}

drawWith(draw);
// A dialog is about the view that it was opened over. Closing it draws the new one.
window.addEventListener("hashchange", () => {
  if (route().path !== drawnPath || !document.querySelector("dialog")) closeDialog();
});
window.addEventListener("popstate", ({ state }) => state !== null && closeDialog());
watchKeys();
watchPointer();
watchScrolling();
setInterval(() => document.hidden || redraw(), 1000);
stayConnected();
drawNow();

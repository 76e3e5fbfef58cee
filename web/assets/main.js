// Draws the view that the URL names, again whenever anything changes, and each second so that ages and leases move.

import { board } from "./board.js";
import { stayConnected } from "./connection.js";
import { daemonLog } from "./daemon-log.js";
import { dialogView } from "./dialog.js";
import { h, patch } from "./dom.js";
import { fleet } from "./fleet.js";
import { connectionNotice, topBar } from "./frame.js";
import { health } from "./health.js";
import { onKey } from "./keys.js";
import { overview } from "./overview.js";
import { empty } from "./parts.js";
import { readStatus, waitingCount } from "./readings.js";
import { drawNow, drawWith, redraw } from "./redraw.js";
import { route } from "./route.js";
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
  const [, task] = /^tasks\/(\d{1,15})$/.exec(path) ?? [];
  const [, worker] = /^workers\/(\w[^/]*)$/.exec(path) ?? [];
  if (task) return { title: `Task ${task}`, section: "board", content: taskPage(Number(task)) };
  if (worker) return { title: `Log of ${worker}`, section: "fleet", content: daemonLog(worker) };
  if (path === "daemon") return { title: "Daemon log", section: "fleet", content: daemonLog() };
  if (path === "board") return { title: "Board", section: path, content: board() };
  if (path === "fleet") return { title: "Fleet", section: path, content: fleet() };
  if (path === "") return { title: "Overview", section: path, content: overview() };
  const content = h("div.panel", null, empty("There is no such page", "The link may have been cut short."));
  return { title: "Not found", section: path, content };
}

function draw() {
  if (readStatus().error?.status === 401) {
    const advice = "Open the address that `drover web` printed, which ends in `?token=…`. This page then carries on.";
    patch(root, h("main.locked", null, h("div.panel", null, empty("This dashboard needs its token", advice))));
    return sweep();
  }
  const { path } = route();
  const { title, section, content } = view(path);
  const waiting = waitingCount();
  const { tone, word } = health();
  const alarm = tone === "good" || word === "Connecting" ? "" : `${word} · `;
  const fullTitle = `${waiting ? `(${waiting}) ` : ""}${alarm}${title} · drover`;
  if (document.title !== fullTitle) document.title = fullTitle;
  patch(root, [
    h("div.sticky", null, topBar(section), connectionNotice()),
    h("main", { key: path, tabindex: -1 }, content),
    dialogView(),
    toastView(),
  ]);
  if (path !== drawnPath) {
    drawnPath = path;
    scrollTo(0, 0);
    root.querySelector("main")?.focus({ preventScroll: true });
  }
  sweep();
}

drawWith(draw);
window.addEventListener("hashchange", drawNow);
document.addEventListener("keydown", onKey);
setInterval(() => document.hidden || redraw(), 1000);
stayConnected();
drawNow();

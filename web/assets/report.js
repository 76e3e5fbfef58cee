// The morning report: what has happened since a time, and what waits now.

import { withQuery } from "./api.js";
import { openDecision } from "./bulk.js";
import { h } from "./dom.js";
import { capital, count, date, number, shortCommit, spend } from "./format.js";
import { opener } from "./forms.js";
import {
  fold,
  leftOut,
  meta,
  panel,
  pending,
  problem,
  segments,
  sentence,
  table,
  taskLink,
  taskLinks,
} from "./parts.js";
import { href, hrefWith, route } from "./route.js";
import { read } from "./store.js";

/** @import { Child } from "./dom.js" */
/** @import { FailedGroup, Finished, Need, Report } from "../types.js" */

const SPANS = ["12h", "24h", "3d", "7d"];

export function report() {
  const since = route().query.since || SPANS[0];
  /** @type {import("./store.js").Reading<Report>} */
  const reading = read(withQuery("/report", { since }));
  const choices = SPANS.map((span) => ({ text: span, href: hrefWith({ since: span }), chosen: span === since }));
  const { data } = reading;
  const unfinished = Object.entries(data?.unfinished ?? {}).map(([state, tasks]) =>
    h("a", { href: href("board", { state }) }, `${number(tasks)} ${state === "review" ? "in review" : state}`),
  );
  const facts =
    data &&
    meta(`since ${date(data.since)}`, data.cancelled > 0 && `${number(data.cancelled)} cancelled`, ...unfinished);
  const head = h(
    "header.task-head",
    null,
    h("div", null, h("h1", null, "Report"), facts),
    segments("Span of time", choices),
  );
  if (!data) return [head, h("div.panel", null, pending(reading))];
  const skipped = data.skipped.map(({ schedule, reason, count: slots }) =>
    h(
      "p",
      null,
      h("a.name", { href: href("board", { schedule }) }, schedule),
      `: ${count(slots, "slot")}, ${reason.replace("_", " ")}`,
    ),
  );
  return [
    head,
    problem(reading),
    h(
      "div.split",
      null,
      h(
        "div.stack",
        null,
        listPanel("Needs you", data.needs_you.map(needView), "Nothing needs you."),
        listPanel(
          "Failed",
          data.failed.map(failureView),
          "Nothing failed.",
          data.failed.flatMap((group) => group.tasks).length,
        ),
        skipped.length > 0 && listPanel("Skipped slots", skipped, ""),
        costPanel(data),
      ),
      h("div.stack", null, finishedPanel("Landed", data.landed), finishedPanel("Finished", data.finished)),
    ),
  ];
}

/**
 * @param {string} title
 * @param {Child[]} rows
 * @param {string} none
 * @param {number} [total]
 * @param {Child} [end]
 */
function listPanel(title, rows, none, total = rows.length, end = null) {
  const [shown, more] = fold(`report ${title}`, rows.length, 10);
  const list = h("div.rows", null, rows.slice(0, shown), more || end);
  return panel(title, { count: total }, rows.length ? list : h("p.empty", null, none));
}

/** @param {Need} need */
function needView({ task, text }) {
  const way = task
    ? h("a.button", { href: href(`tasks/${task}`) }, `Open #${task}`)
    : h("a.button", { href: href("") }, "Overview");
  return h("div.spread", null, h("p.clamped", null, sentence(capital(text))), way);
}

/** @param {FailedGroup} group */
function failureView({ cause, tasks, example }) {
  // One that has been blocked for another reason since is not among those that the report told of.
  const retry = () =>
    openDecision(
      "retry",
      tasks.slice(0, 10_000).map((id) => ({ id })),
      { state: ["failed"] },
    );
  const words = [
    h("b", null, capital(cause)),
    h("p.remark.clamped", { dir: "auto" }, example),
    h("p", null, taskLinks(tasks)),
  ];
  return h("div.spread", { key: cause }, h("div", null, words), opener(`Retry ${number(tasks.length)}…`, retry));
}

/**
 * @param {string} title
 * @param {Finished} finished
 */
function finishedPanel(title, { count, tasks }) {
  const rows = tasks.map(({ id, title, target, commit }) =>
    h(
      "div",
      { key: id },
      taskLink(id, title),
      commit && meta(`on ${target}`, h("a", { href: href(`review/${id}`) }, shortCommit(commit))),
    ),
  );
  return listPanel(title, rows, "Nothing.", count, leftOut(count - tasks.length));
}

/** @param {Report} report */
function costPanel({ cost }) {
  const rows = cost.map((row) => ({ key: row.profile, cells: [row.profile, number(row.runs), spend(row)] }));
  /** @param {"runs" | "tokens" | "cost_usd"} field */
  const sum = (field) => cost.reduce((total, row) => total + row[field], 0);
  const spent = spend({ tokens: sum("tokens"), cost_usd: sum("cost_usd") });
  const total = { key: "", cells: [h("b", null, "Total"), number(sum("runs")), spent && h("b", null, spent)] };
  const tools = h("span.muted", null, "Of the runs that started in this time");
  return rows.length > 0 && panel("Cost", { tools }, table("Cost", ["Profile", "Runs", "Spent"], [...rows, total]));
}

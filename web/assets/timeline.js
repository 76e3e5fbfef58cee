// Runs against time: a row for each profile, coloured by outcome.

import { now, withQuery } from "./api.js";
import { h } from "./dom.js";
import { choiceFilter, flagFilter, isOn } from "./filters.js";
import { capital, clip, clock, date, duration, number } from "./format.js";
import { dot, empty, fold, meta, panel, pending, problem, segments, taskLink, when } from "./parts.js";
import { profileNames, readMembers } from "./readings.js";
import { replayOf } from "./replay.js";
import { href, hrefWith, route } from "./route.js";
import { endOf, outcome } from "./runs.js";
import { read } from "./store.js";
import { track } from "./track.js";

/** @import { RunPage, TitledRun } from "../types.js" */

const MINUTE = 60_000;
const SPANS = new Map([
  ["15m", 15 * MINUTE],
  ["1h", 60 * MINUTE],
  ["6h", 360 * MINUTE],
  ["24h", 1440 * MINUTE],
  ["7d", 10080 * MINUTE],
]);
/** Spans whose quarters are round numbers. */
const FITS = [
  ...[3, 4, 5, 6, 8, 10, 15, 20, 30].map((seconds) => 4 * seconds * 1000),
  ...[1, 2, 3, 4, 5, 8, 10, 15, 20, 30, 60, 120, 180, 240, 360].map((minutes) => 4 * minutes * MINUTE),
];
/** How many parts the axis has, where quarters would not be round. */
const PARTS = new Map([
  ["15m", 3],
  ["6h", 3],
  ["7d", 7],
]);

/**
 * @param {import("./route.js").Query} query
 * @returns {import("./store.js").Reading<RunPage>}
 */
const readRuns = (query) => read(withQuery("/runs", query), { slot: "timeline" });

export function recentRunsPanel() {
  const reading = readRuns({ limit: 150 });
  const tools = h("a", { href: href("fleet") }, "See the fleet");
  return panel("Recent runs", { tools }, reading.data ? [chart(reading.data, ""), problem(reading)] : pending(reading));
}

export function timelinePanel() {
  const { span = "", profile } = route().query;
  const since = SPANS.has(span) ? span : "24h";
  const reading = readRuns({ since, profile, failed: isOn("failed") ? "true" : null });
  const replay = isOn("replay") ? replayOf(since) : undefined;
  const choices = ["", ...SPANS.keys()].map((one) => ({
    text: one || "Fit",
    href: hrefWith({ span: one }),
    chosen: one === span,
  }));
  const names = [...profileNames(), ...(readMembers().data ?? []).map(({ name }) => name)];
  const tools = h(
    "div.buttons",
    null,
    flagFilter("failed", "Only failures"),
    choiceFilter("profile", names, "Everybody"),
    segments("Span of time", choices),
    h("a.button", { href: hrefWith({ replay: replay ? null : "true" }) }, replay ? "End the replay" : "Replay"),
  );
  const { data } = reading;
  return panel(
    "Timeline",
    { tools },
    data ? [chart(data, span, replay?.times), problem(reading)] : pending(reading),
    replay ? replay.view : data && failureList(data.runs),
  );
}

/**
 * @param {RunPage} page
 * @param {string} chosen
 * @param {{first: number, last: number, shown: number}} [replayed] The stretch of a replay, and its instant.
 */
function chart(page, chosen, replayed) {
  if (page.runs.length === 0) {
    const what = isOn("failed") ? "failures" : "runs";
    const title = page.truncated ? `No ${what} were found` : `No ${what} in the last ${chosen || "day"}`;
    return [
      empty(title, "Each run is drawn here, in its profile's row."),
      page.truncated && h("footer", null, omissions(page)),
    ];
  }
  const end = replayed?.last ?? now();
  const age = end - Math.min(...page.runs.map((run) => Date.parse(run.started_at)));
  const fitted = SPANS.get(chosen) ?? FITS.find((fit) => fit >= age) ?? Math.max(...FITS);
  const span = replayed ? Math.max(replayed.last - replayed.first, 1) : fitted;
  const visible = page.runs.filter(
    (run) => endOf(run) >= end - span && (!replayed || Date.parse(run.started_at) <= end),
  );
  const rows = [...Map.groupBy(visible, (run) => run.actor)]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([actor, runs]) =>
      h("div.timeline-row", { key: actor }, h("span.name", null, actor), track(runs, end - span, span)),
    );
  const parts = replayed ? 2 : (PARTS.get(chosen) ?? 4);
  const ticks = Array.from({ length: parts + 1 }, (_, part) => {
    const before = (span * (parts - part)) / parts;
    return h("span", null, h("span", null, replayed ? clock(end - before) : before ? `−${duration(before)}` : "now"));
  });
  const axis = h("div.timeline-row", { "aria-hidden": "true" }, h("span"), h("div.axis", null, ticks));
  const style = {
    "--parts": String(parts),
    "--instant": replayed ? `${(100 * (replayed.shown - replayed.first)) / span}%` : "",
  };
  return h("div.timeline", { style, class: replayed && "replayed" }, rows, axis, legend(visible, page));
}

/** @param {RunPage} page */
function omissions({ runs, truncated, failures_since }) {
  const failures = failures_since
    ? `Failures before ${date(failures_since)} may be left out too`
    : "Every failure is among them";
  return truncated && h("span.muted", null, `Only ${number(runs.length)} runs are drawn. ${failures}.`);
}

/**
 * @param {TitledRun[]} runs
 * @param {RunPage} page
 */
function legend(runs, page) {
  const entries = [...Map.groupBy(runs.map(outcome), ([, word]) => word)]
    .sort()
    .map(([word, same]) =>
      h("span", { key: word }, dot(same[0][0]), `${capital(word)} `, h("b", null, number(same.length))),
    );
  return h("div.legend", null, entries, omissions(page));
}

/**
 * However their bars crowd, each failure can be reached from here.
 * @param {TitledRun[]} runs
 */
function failureList(runs) {
  const failures = runs
    .filter((run) => outcome(run)[0] === "bad" || run.state === "blocked")
    .sort((a, b) => endOf(b) - endOf(a));
  const [shown, more] = fold("failures", failures.length, 5);
  const rows = failures
    .slice(0, shown)
    .map((run) =>
      h(
        "div",
        { key: run.id },
        taskLink(run.task, run.title, { href: href(`tasks/${run.task}`, { run: run.id }) }),
        meta(`run ${run.id}`, run.actor, run.ended_at && when(run.ended_at), clip(run.detail ?? outcome(run)[1], 120)),
      ),
    );
  return rows.length > 0 && h("div.rows.failures", { role: "group", "aria-label": "Failures" }, rows, more);
}

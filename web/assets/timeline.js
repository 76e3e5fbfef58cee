// Runs against time: a row for each profile, coloured by outcome.

import { now, withQuery } from "./api.js";
import { h } from "./dom.js";
import { capital, clip, duration, number } from "./format.js";
import { dot, empty, panel, pending, segments } from "./parts.js";
import { href, hrefWith, route } from "./route.js";
import { endOf, outcome, took } from "./runs.js";
import { read } from "./store.js";

/** @import { TitledRun } from "../types.js" */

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
const MOST_LANES = 8;

/** @param {{compact: boolean}} choices */
export function timelinePanel({ compact }) {
  const chosen = compact ? "" : (route().query.span ?? "");
  const path = withQuery("/runs", { since: SPANS.has(chosen) ? chosen : "24h", limit: compact ? 150 : 500 });
  /** @type {import("./store.js").Reading<{runs: TitledRun[], truncated: boolean}>} */
  const reading = read(path, { slot: "timeline" });
  const choices = ["", ...SPANS.keys()].map((span) => ({
    text: span || "Fit",
    href: hrefWith({ span }),
    chosen: span === chosen,
  }));
  const tools = compact ? h("a", { href: href("fleet") }, "See the fleet") : segments("Span of time", choices);
  const title = compact ? "Recent runs" : "Timeline";
  if (!reading.data) return panel(title, { tools }, pending(reading));

  const { runs, truncated } = reading.data;
  if (runs.length === 0) {
    return panel(
      title,
      { tools },
      empty(`No runs in the last ${chosen || "day"}`, "Each run is drawn here, in its profile's row."),
    );
  }
  const end = now();
  const age = end - Math.min(...runs.map((run) => Date.parse(run.started_at)));
  const span = SPANS.get(chosen) ?? FITS.find((fit) => fit >= age) ?? Math.max(...FITS);
  const visible = runs.filter((run) => endOf(run) >= end - span).reverse();
  const rows = [...new Set(visible.map((run) => run.actor))].sort().map((actor) => {
    const own = visible.filter((run) => run.actor === actor);
    return h("div.timeline-row", { key: actor }, h("span.name", { title: actor }, actor), track(own, end - span, span));
  });
  const parts = PARTS.get(chosen) ?? 4;
  const ticks = Array.from({ length: parts + 1 }, (_, part) =>
    h("span", null, h("span", null, part < parts ? `−${duration((span * (parts - part)) / parts)}` : "now")),
  );
  const axis = h("div.timeline-row", { "aria-hidden": "true" }, h("span"), h("div.axis", null, ticks));
  return panel(
    title,
    { tools },
    h("div.timeline", { style: { "--parts": String(parts) } }, rows, axis, legend(visible, truncated)),
  );
}

/**
 * Runs that overlap go in separate lanes.
 * @param {TitledRun[]} runs Oldest first.
 * @param {number} start
 * @param {number} span
 */
function track(runs, start, span) {
  /** When each lane is free again. @type {number[]} */
  const lanes = [];
  const bars = runs.map((run, index) => {
    const [from, to] = [Date.parse(run.started_at), endOf(run)];
    let lane = lanes.findIndex((free) => free <= from);
    if (lane < 0) lane = lanes.length < MOST_LANES ? lanes.length : lanes.indexOf(Math.min(...lanes));
    lanes[lane] = run.ended_at ? to : Infinity;
    const [tone, word] = outcome(run);
    const label = `#${run.task} ${clip(run.title, 80)}: ${word}, ${took(run)}`;
    /** @param {number} time */
    const share = (time) => `${((100 * time) / span).toFixed(2)}%`;
    return h(`a.bar.${tone}`, {
      key: run.id,
      href: href(`tasks/${run.task}`, { run: run.id }),
      title: label,
      "aria-label": label,
      // One stop for Tab in each row; the arrows reach the rest.
      tabindex: index === runs.length - 1 ? 0 : -1,
      style: { right: share(start + span - to), width: share(to - Math.max(from, start)), "--lane": String(lane) },
    });
  });
  return h("div.track", { style: { "--lanes": String(lanes.length) }, onkeydown: step }, bars);
}

/** @param {KeyboardEvent & {target: HTMLElement}} event */
function step({ key, target }) {
  const next = { ArrowLeft: target.previousElementSibling, ArrowRight: target.nextElementSibling }[key];
  if (next instanceof HTMLElement) next.focus();
}

/**
 * @param {TitledRun[]} runs
 * @param {boolean} truncated
 */
function legend(runs, truncated) {
  const outcomes = runs.map(outcome);
  const entries = [...new Map(outcomes.map(([tone, word]) => [word, tone]))].sort().map(([word, tone]) => {
    const times = outcomes.filter((other) => other[1] === word).length;
    return h("span", { key: word }, dot(tone), `${capital(word)} `, h("b", null, number(times)));
  });
  return h(
    "div.legend",
    null,
    entries,
    truncated && h("span", null, `Only the newest ${number(runs.length)} are drawn`),
  );
}

// One row of the timeline. No bar covers another.

import { h } from "./dom.js";
import { clip, count } from "./format.js";
import { href, route } from "./route.js";
import { endOf, outcome, took } from "./runs.js";

/** @import { TitledRun } from "../types.js" */
/** @typedef {{from: number, to: number, lane: number, runs: TitledRun[]}} Bar Its ends are shares of the row's width. */

const SHARED_LANES = 6;

/**
 * Runs that overlap go in separate lanes. When those are full, each colour gets one more, in which runs that overlap
 * become one bar.
 * @param {TitledRun[]} runs
 * @param {number} start
 * @param {number} span
 */
function layOut(runs, start, span) {
  // A row is short on a phone, and on the overview.
  const narrowest = innerWidth < 900 || route().path === "" ? 0.02 : 0.008;
  const bars = runs.map((run) => {
    const to = Math.min(Math.max((endOf(run) - start) / span, narrowest), 1);
    return {
      from: Math.min(Math.max((Date.parse(run.started_at) - start) / span, 0), to - narrowest),
      to,
      lane: 0,
      runs: [run],
    };
  });
  /** The last bar of each lane. @type {Bar[]} */
  const shared = [];
  /** @type {Map<string, Bar>} */
  const crowded = new Map();
  const drawn = bars
    .sort((a, b) => a.from - b.from || a.runs[0].id - b.runs[0].id)
    .filter((bar) => {
      const free = shared.findIndex((last) => last.to <= bar.from + 1e-9);
      if (free >= 0 || shared.length < SHARED_LANES) {
        bar.lane = free >= 0 ? free : shared.length;
        return (shared[bar.lane] = bar);
      }
      const [tone] = outcome(bar.runs[0]);
      const last = crowded.get(tone);
      bar.lane = last?.lane ?? SHARED_LANES + crowded.size;
      if (!last || last.to <= bar.from) return crowded.set(tone, bar);
      last.to = Math.max(last.to, bar.to);
      last.runs.push(bar.runs[0]);
      return false;
    });
  return { bars: drawn, lanes: shared.length + crowded.size };
}

/**
 * @param {TitledRun[]} runs
 * @param {number} start
 * @param {number} span
 */
export function track(runs, start, span) {
  const { bars, lanes } = layOut(runs, start, span);
  const views = bars.map(({ from, to, lane, runs: [run, ...others] }, index) => {
    const [tone, word] = outcome(run);
    const own = `#${run.task} ${clip(run.title, 80)}: ${word}, ${took(run)}`;
    const label = others.length > 0 ? `${own}, and ${count(others.length, "more run")} like it` : own;
    return h(`a.bar.${tone}`, {
      key: run.id,
      href: href(`tasks/${run.task}`, { run: run.id }),
      title: label,
      "aria-label": label,
      // One stop for Tab in each row; the arrows reach the rest.
      tabindex: index === bars.length - 1 ? 0 : -1,
      style: {
        left: `${(100 * from).toFixed(3)}%`,
        width: `${(100 * (to - from)).toFixed(3)}%`,
        "--lane": String(lane),
      },
    });
  });
  return h("div.track", { style: { "--lanes": String(lanes) }, onkeydown: step }, views);
}

/** @param {KeyboardEvent & {target: HTMLElement}} event */
function step({ key, target }) {
  const next = { ArrowLeft: target.previousElementSibling, ArrowRight: target.nextElementSibling }[key];
  if (next instanceof HTMLElement) next.focus();
}

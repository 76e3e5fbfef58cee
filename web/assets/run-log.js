// A run's output as a terminal showed it, followed as it grows.

import { h } from "./dom.js";
import { bytes } from "./format.js";
import { LogWindow } from "./log-window.js";
import { badge, empty, meta, panel, pending, problem } from "./parts.js";
import { drawNow } from "./redraw.js";
import { href } from "./route.js";
import { read } from "./store.js";

/** @import { Child, Description } from "./dom.js" */
/** @import { Run, Screen } from "../types.js" */

/** The keeper writes this line before a check's output. */
const CHECK_BEGINS = "[drover: verify: ";
const LINES_ON_A_CARD = 5;

/** @type {LogWindow | undefined} */
let shown;
/** @type {WeakMap<Screen, Description>} */
const pieceViews = new WeakMap();

/** The run whose log the reader has scrolled back into. */
export const runBeingRead = () =>
  shown && !shown.following && document.querySelector("pre.log") ? shown.run : undefined;

/**
 * The text is in short nodes, so that a selection survives as more is added.
 * @param {Screen["spans"]} spans
 */
function styled(spans) {
  return spans.map(({ text, style }) => {
    const nodes = text.match(/(?:[^\n]*\n){1,20}|[^\n]+/g);
    return style ? h("span", { class: style.replace(/\S+/g, "term-$&") }, nodes) : nodes;
  });
}

/**
 * @param {Screen["spans"]} spans
 * @param {(text: string) => number} start Where in their text to begin.
 */
function spansFrom(spans, start) {
  let skip = start(spans.map(({ text }) => text).join(""));
  return spans.flatMap(({ text, style }) => {
    skip -= text.length;
    return skip < 0 ? { text: text.slice(Math.max(skip, -text.length)), style } : [];
  });
}

/** @param {Screen} piece */
function pieceView(piece) {
  const why = piece.elsewhere
    ? `since only ${piece.elsewhere} has the whole log`
    : "by the log's size limit or a full disk";
  const gap = piece.cut && h("span.gap", null, `[drover: output was cut here, ${why}]\n`);
  const view = pieceViews.get(piece) ?? h("span.piece", { key: piece.from }, gap, styled(piece.spans));
  pieceViews.set(piece, view);
  return view;
}

/**
 * @param {Run} run
 * @returns {import("./store.js").Reading<Screen>}
 */
const readEnd = (run) => read(`/runs/${run.id}/screen`, { task: run.task, drifts: run.verifying });

/** @param {Run | undefined} run */
export function logEnd(run) {
  if (!run || run.pulled) return null;
  const end = spansFrom(readEnd(run).data?.spans ?? [], (text) => {
    const whole = text.trimEnd();
    return whole.length - whole.split("\n").slice(-LINES_ON_A_CARD).join("\n").slice(-1000).length;
  });
  const label = `The end of the log of run ${run.id}`;
  return end.length > 0 && h("pre.log-end", { role: "group", "aria-label": label }, styled(end));
}

/** @param {Run} run */
export function checkOutput(run) {
  const reading = readEnd(run);
  if (!reading.data) return pending(reading);
  let begins = -1;
  const spans = spansFrom(reading.data.spans, (text) => Math.max(0, (begins = text.lastIndexOf(CHECK_BEGINS))));
  const whole = h("a", { href: href(`tasks/${run.task}`, { run: run.id, output: "log" }) }, "The run's log");
  const mounted = (/** @type {HTMLElement} */ box) => box.scrollTo(0, box.scrollHeight);
  return [
    h("pre.log.short", { tabindex: 0, role: "group", "aria-label": "Output of the check", mounted }, styled(spans)),
    begins < 0 && h("footer", null, h("span.muted", null, "This is only its end."), whole),
  ];
}

/**
 * @param {Run | undefined} run
 * @param {Child} choices
 */
export function logPanel(run, choices) {
  if (!run) return panel("Log", {}, empty("No run yet", "Its worker's output appears here as it is written."));
  if (run.pulled) {
    return panel(
      "Log",
      { tools: choices },
      empty("No log", `\`${run.actor}\` is a member, whose output drover does not see.`),
    );
  }
  if (shown?.run !== run.id) shown = new LogWindow(run.id);
  const log = shown;
  log.poll(!run.ended_at || run.verifying);
  if (!log.latest) return panel("Log", { tools: choices }, pending(log));

  const { size, live, elsewhere } = log.latest;
  const whole = log.held >= size;
  const frame = () => document.querySelector("pre.log");
  const long = !whole || (frame()?.scrollHeight ?? 0) > (frame()?.clientHeight ?? 0);
  const toStart = async () => {
    await log.toStart();
    drawNow();
    frame()?.scrollTo(0, 0);
  };
  /**
   * Loads more, keeping in place the text that the reader was at.
   * @param {"earlier" | "later"} direction
   */
  const extend = async (direction) => {
    const anchor = [...(frame()?.querySelectorAll(".piece") ?? [])].at(direction === "earlier" ? 0 : -1);
    const top = anchor?.getBoundingClientRect().top ?? 0;
    await log[direction]();
    drawNow();
    if (anchor?.isConnected) frame()?.scrollBy(0, anchor.getBoundingClientRect().top - top);
  };
  const tools = h(
    "div.buttons",
    null,
    meta(`run ${run.id}`, whole ? bytes(size) : `${bytes(log.held)} of ${bytes(size)}`, elsewhere && `on ${elsewhere}`),
    live && badge("busy", "live"),
    choices,
    long && [h("button", { onclick: toStart }, "Start"), h("button", { onclick: () => log.toEnd() }, "End")],
  );
  const output = h(
    "pre.log",
    log.frameProps(`Output of run ${run.id}`, log.next >= size),
    log.hasEarlier && h("button.more", { onclick: () => extend("earlier") }, "Show earlier output"),
    log.pieces.map(pieceView),
    !log.following && log.next < size && h("button.more", { onclick: () => extend("later") }, "Show later output"),
  );
  const silence = h("p.empty", null, live ? "It has written nothing yet." : "It left no output.");
  return panel("Log", { tools }, size === 0 ? silence : output, problem(log));
}

// A run's output, followed as it grows.

import { h } from "./dom.js";
import { bytes } from "./format.js";
import { LogWindow } from "./log-window.js";
import { badge, empty, meta, panel, pending } from "./parts.js";
import { drawNow } from "./redraw.js";

/** @type {LogWindow | undefined} */
let shown;

/** @param {HTMLElement} element */
export const isAtEnd = (element) => element.scrollHeight - element.scrollTop - element.clientHeight < 8;

/** @param {import("../types.js").Run | undefined} run */
export function logPanel(run) {
  if (!run) return panel("Log", {}, empty("No run yet", "Its worker's output appears here as it is written."));
  if (run.pulled)
    return panel("Log", {}, empty("No log", `\`${run.actor}\` is an agent, whose output drover does not see.`));
  if (shown?.run !== run.id) shown = new LogWindow(run.id);
  const log = shown;
  log.poll(!run.ended_at || run.verifying);
  if (!log.latest) return panel("Log", {}, pending(log));

  const { size, live, elsewhere } = log.latest;
  const whole = log.held >= size;
  const long = !whole || size > 2000 || log.pieces.flatMap((piece) => piece.text.match(/\n/g) ?? []).length > 20;
  const frame = () => document.querySelector("pre.log");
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
    const anchor = [...(frame()?.querySelectorAll("span") ?? [])].at(direction === "earlier" ? 0 : -1);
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
    long && [h("button", { onclick: toStart }, "Start"), h("button", { onclick: () => log.toEnd() }, "End")],
  );
  if (size === 0)
    return panel("Log", { tools }, h("p.empty", null, live ? "It has written nothing yet." : "It left no output."));
  const props = {
    key: run.id,
    tabindex: 0,
    role: "group",
    "aria-label": `Output of run ${run.id}`,
    /** @param {{target: HTMLElement}} event */
    onscroll: ({ target }) => {
      log.following = isAtEnd(target) && (log.following || log.next >= size);
    },
    /** @param {HTMLElement} element */
    updated: (element) => log.following && element.scrollTo(0, element.scrollHeight),
  };
  return panel(
    "Log",
    { tools },
    h(
      "pre.log",
      props,
      log.hasEarlier && h("button.more", { onclick: () => extend("earlier") }, "Show earlier output"),
      log.pieces.map((piece) => h("span", { key: piece.from }, piece.text)),
      !log.following && log.next < size && h("button.more", { onclick: () => extend("later") }, "Show later output"),
    ),
  );
}

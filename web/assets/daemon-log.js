// The daemon's log: all of it, or what it says of one worker.

import { h } from "./dom.js";
import { date, printable } from "./format.js";
import { empty, panel, pending, segments } from "./parts.js";
import { href, hrefWith, route } from "./route.js";
import { isAtEnd } from "./run-log.js";
import { read } from "./store.js";

const TAILS = ["200", "1000"];
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** The lines that the reader has scrolled back into. They stand still until the reader returns to the end. */
let held = /** @type {string[] | undefined} */ (undefined);

/** @param {string} [worker] */
export function daemonLog(worker) {
  const tail = TAILS.find((lines) => lines === route().query.tail) ?? TAILS[0];
  const path = `${worker ? `/workers/${encodeURIComponent(worker)}` : "/daemon"}/log?tail=${tail}`;
  /** @type {import("./store.js").Reading<{lines: string[]}>} */
  const reading = read(path, { drifts: true });
  if (!reading.data) held = undefined;
  const lines = held ?? reading.data?.lines;
  const choices = TAILS.map((lines) => ({
    text: `Last ${lines}`,
    href: hrefWith({ tail: lines }),
    chosen: lines === tail,
  }));
  const props = {
    tabindex: 0,
    role: "group",
    "aria-label": "Lines of the log",
    onscroll: (/** @type {{target: HTMLElement}} */ { target }) => {
      held = isAtEnd(target) ? undefined : lines;
    },
    updated: (/** @type {HTMLElement} */ element) => held || element.scrollTo(0, element.scrollHeight),
  };
  const nothing = empty("Nothing is logged yet", "The daemon writes here when it starts, stops or holds back a run.");
  return [
    h(
      "nav.crumbs",
      { "aria-label": "Breadcrumb" },
      h("a", { href: href("fleet") }, "Fleet"),
      ` / ${worker ?? "daemon"}`,
    ),
    h("h1", null, worker ? `What the daemon says of ${worker}` : "The daemon's log"),
    panel(
      "Log",
      { tools: segments("Lines", choices) },
      lines ? (lines.length ? h("div.log.tall", props, lines.map(lineView)) : nothing) : pending(reading),
    ),
  ];
}

/** @param {string} line */
function lineView(line) {
  const [, at, text = line] = /^(\d{4}-\d\d-\d\dT[\d:.]+Z) (.*)$/s.exec(line) ?? [];
  const [, task, kind, rest] = /^seq=\d+ task=(\d+|-) run=\S+ (\w+): (.*)$/s.exec(text) ?? [];
  return h(
    "div.log-line",
    null,
    h("time", at ? { datetime: at, title: date(at) } : null, at && CLOCK.format(new Date(at))),
    h("span", null, Number(task) > 0 && h("a", { href: href(`tasks/${task}`), tabindex: -1 }, `#${task}`)),
    h("b", null, kind),
    h("span", null, printable(rest ?? text)),
  );
}

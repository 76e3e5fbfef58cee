// drover's own logs: the daemon's, what it says of one worker, and the merge queues'.

import { withQuery } from "./api.js";
import { h } from "./dom.js";
import { textFilter } from "./filters.js";
import { isAtEnd } from "./follower.js";
import { date, dayAndTime } from "./format.js";
import { empty, panel, pending, problem, segments, sentence } from "./parts.js";
import { profileNames, readMembers } from "./readings.js";
import { href, hrefWith, route } from "./route.js";
import { read } from "./store.js";

/** @import { Child, Description } from "./dom.js" */
/** @import { Lines } from "../types.js" */

const TAILS = ["200", "1000"];

/** The lines that the reader has scrolled back into. They stand still until the reader returns to the end. */
let held = /** @type {Lines | undefined} */ (undefined);
/** @type {WeakMap<Lines, Description[]>} */
const views = new WeakMap();

export function daemonLog() {
  const names = [...profileNames(), ...(readMembers().data ?? []).map(({ name }) => name)];
  const links = names.slice(0, 100).map((name) => h("a.label", { href: href(`workers/${name}`) }, name));
  const pointer = h(
    "nav.labels",
    { "aria-label": "Workers' logs" },
    "Tasks and runs are in the log of each worker:",
    links,
  );
  return logPage("/daemon/log", ["Fleet", "daemon"], "The daemon's log", pointer);
}

/** @param {string} name */
export const workerLog = (name) =>
  logPage(`/workers/${encodeURIComponent(name)}/log`, ["Fleet", name], `What the daemon says of ${name}`);

export const landingLog = () => logPage("/landings/log", ["Landing", "log"], "The merge queues' log");

/**
 * @param {string} path
 * @param {[string, string]} crumbs
 * @param {string} heading
 * @param {Child} [preface]
 */
function logPage(path, [section, own], heading, preface) {
  const { search, before, ...query } = route().query;
  const tail = TAILS.find((lines) => lines === query.tail) ?? TAILS[0];
  const address = withQuery(path, { tail, search, before });
  /** @type {import("./store.js").Reading<Lines>} */
  const reading = read(address, { drifts: !before, fixed: Boolean(before) });
  if (!reading.data) held = undefined;
  const page = held ?? reading.data;
  const choices = TAILS.map((lines) => ({
    text: `${lines} lines`,
    href: hrefWith({ tail: lines }),
    chosen: lines === tail,
  }));
  const props = {
    key: address,
    tabindex: 0,
    role: "group",
    "aria-label": "Lines of the log",
    onscroll: (/** @type {{target: HTMLElement}} */ { target }) => {
      held = isAtEnd(target) ? undefined : page;
    },
    updated: (/** @type {HTMLElement} */ element) => held || element.scrollTo(0, element.scrollHeight),
  };
  const nothing = search
    ? empty("No line matches", "All of the log that is kept was searched.")
    : empty("Nothing is logged yet", "The daemon writes here when it starts, stops or holds back a run.");
  if (page && !views.has(page)) views.set(page, page.lines.map(lineView));
  const earlier = page?.earlier && h("a.button", { href: hrefWith({ before: page.earlier }) }, "Earlier");
  const newest = before && h("a.button", { href: hrefWith({ before: null }) }, "Newest");
  const tools = h(
    "div.buttons",
    null,
    textFilter("search", "Search the whole log"),
    earlier,
    newest,
    segments("Lines", choices),
  );
  return [
    h(
      "nav.crumbs",
      { "aria-label": "Breadcrumb" },
      h("a", { href: href(section.toLowerCase()) }, section),
      ` / ${own}`,
    ),
    h("h1", null, heading),
    preface,
    panel(
      "Log",
      { tools },
      page
        ? [page.lines.length ? h("div.log.tall", props, views.get(page)) : nothing, problem(reading)]
        : pending(reading),
    ),
  ];
}

/** @param {string} line */
function lineView(line) {
  const [, at, text = line] = /^(\d{4}-\d\d-\d\dT[\d:.]+Z) (.*)$/s.exec(line) ?? [];
  const [, task, run, kind, rest] = /^seq=\d+ task=(\d+|-) run=(\d+|-) (\w+): (.*)$/s.exec(text) ?? [];
  const link = href(`tasks/${task}`, { run: Number(run) || null });
  return h(
    "div.log-line",
    { class: !kind && "plain" },
    h("time", at ? { datetime: at, title: date(at) } : null, at && dayAndTime(at)),
    kind && h("span", null, Number(task) > 0 && h("a", { href: link }, `#${task}`, Number(run) > 0 && ` run ${run}`)),
    kind && h("b", null, kind),
    h("span", null, sentence(rest ?? text)),
  );
}

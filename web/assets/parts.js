// The small pieces that every view is made of.

import { h } from "./dom.js";
import { capital, clip, date, number, relative } from "./format.js";
import { redraw } from "./redraw.js";
import { href } from "./route.js";

/** @import { Child, Props } from "./dom.js" */
/** @import { TaskState } from "../types.js" */
/** @typedef {{key: string | number, cells: Child[], chosen?: boolean}} Row */
/** @typedef {"quiet" | "queued" | "busy" | "good" | "warn" | "bad" | "ask"} Tone */

/** @type {Record<TaskState, Tone>} */
export const STATE_TONES = {
  waiting: "quiet",
  ready: "queued",
  running: "busy",
  blocked: "bad",
  review: "ask",
  landing: "busy",
  done: "good",
  cancelled: "quiet",
};

export const STATES = /** @type {TaskState[]} */ (Object.keys(STATE_TONES));

const ICONS = {
  check: "M3.5 8.5l3 3 6-7",
  alert: "M8 3.5v5.5M8 12.4v.1",
  pause: "M5.5 4v8M10.5 4v8",
  plus: "M8 3v10M3 8h10",
  theme: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7z",
  keys: "M1.5 4h13v8.5h-13zM5 10h6M4.5 7h.01M8 7h.01M11.5 7h.01",
  download: "M8 2.5v8M4.5 7.5L8 11l3.5-3.5M3 13.5h10",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: ICONS[name] }));
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
export const badge = (tone, text) => h(`span.badge.${tone}`, null, capital(text));

/** @param {Tone} tone */
export const dot = (tone) => h(`span.dot.${tone}`, { "aria-hidden": "true" });

/** @param {TaskState} state */
export const stateBadge = (state) => badge(STATE_TONES[state], state);

/** @param {string} time */
export const when = (time) => h("time", { datetime: time, title: date(time) }, relative(time));

/**
 * @param {number} id
 * @param {string} [title]
 * @param {Props} [props]
 */
export function taskLink(id, title, props) {
  const number = h("span.id", null, `#${id}`);
  return h("a.task-link", { href: href(`tasks/${id}`), ...props }, number, title && [" ", h("bdi", null, title)]);
}

/**
 * A pull request or an issue. Its address came from the forge, so only a web address becomes a link.
 * @param {{number: number, url: string} | null | undefined} link
 * @param {string} [look]
 */
export const forgeLink = (link, look) =>
  link &&
  /^https?:\/\//.test(link.url) &&
  h("a", { class: look, href: link.url, target: "_blank", rel: "noreferrer" }, `#${link.number} on the forge`);

/**
 * @param {number[]} ids
 * @param {number} [most]
 */
export function taskLinks(ids, most = 10) {
  const links = ids.slice(0, most).map((id, nth) => [nth > 0 && ", ", h("a", { href: href(`tasks/${id}`) }, `#${id}`)]);
  return [links, ids.length > most && ` and ${number(ids.length - most)} more`];
}

/**
 * Short facts in a row, with dots between those that are present.
 * @param {Child[]} facts
 */
export function meta(...facts) {
  return h(
    "div.meta",
    null,
    facts.map((fact) => (fact ? h("span", null, fact) : null)),
  );
}

/**
 * @param {string} title
 * @param {{count?: number, tools?: Child}} extras
 * @param {Child[]} content
 */
export function panel(title, { count, tools }, ...content) {
  const heading = h("h2", null, title, count ? [" ", h("span.count", null, number(count))] : null);
  return h("section.panel", { key: title, "aria-label": title }, h("header", null, heading, tools), content);
}

/**
 * @param {string} title
 * @param {string} advice
 */
export function empty(title, advice) {
  return h("div.empty", null, h("strong", null, title), h("p", null, sentence(advice)));
}

/**
 * What stands in for a reading that has not come.
 * @param {import("./store.js").Reading<unknown>} reading
 */
export function pending({ error }) {
  return error ? h("p.empty.problem", null, sentence(capital(error.message))) : h("p.empty.loading", null, "Loading…");
}

/**
 * Goes under what was last read, if it could not be read again.
 * @param {import("./store.js").Reading<unknown>} reading
 */
export function problem({ error }) {
  return error && h("p.outdated", null, "This may be out of date. ", sentence(capital(error.message)));
}

/**
 * One of drover's own sentences, in which backticks mark commands, tasks are named by number and times are in UTC.
 * @param {string} text
 * @returns {Child}
 */
export function sentence(text) {
  return clip(text, 4000)
    .split(/(`[^`\n]+`|\b[Tt]ask \d+\b|\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z)/)
    .map((part, index) => {
      if (index % 2 === 0) return part;
      if (part.startsWith("`")) return h("code", null, part.slice(1, -1));
      if (part.endsWith("Z")) return Number.isNaN(Date.parse(part)) ? part : h("time", { datetime: part }, date(part));
      return h("a", { href: href(`tasks/${part.slice(5)}`) }, part);
    });
}

/**
 * Ends a list that was cut.
 * @param {number} more Zero or less if it was not.
 */
export function leftOut(more) {
  return more > 0 && h("span.muted", null, `and ${more} more`);
}

/**
 * @param {string} label
 * @param {string[]} headings
 * @param {Row[]} rows
 */
export function table(label, headings, rows) {
  /** @type {(cell: Child, index: number) => Child} */
  const cell = (content, index) => h("td", { "data-label": headings[index] }, content ? h("div", null, content) : null);
  const head = headings.map((heading) => h("th", { scope: "col" }, heading));
  const body = rows.map(({ key, cells, chosen }) => h("tr", { key, class: chosen && "chosen" }, cells.map(cell)));
  return h("table", { "aria-label": label }, h("thead", null, h("tr", null, head)), h("tbody", null, body));
}

/**
 * A panel that is a table. It is left out while it has no rows, unless that is because they could not be read.
 * @template T
 * @param {string} title
 * @param {string[]} headings
 * @param {import("./store.js").Reading<T[]>} reading
 * @param {(item: T) => Row} row
 * @param {{tools?: Child, last?: Row, footer?: Child}} [extras]
 */
export function tablePanel(title, headings, reading, row, { tools, last, footer } = {}) {
  const items = reading.data ?? [];
  if (items.length === 0) return reading.error && panel(title, {}, pending(reading));
  const [shown, more] = fold(title, items.length, 25);
  const rows = [...items.slice(0, shown).map(row), ...(last ? [last] : [])];
  return panel(title, { count: items.length, tools }, table(title, headings, rows), more, problem(reading), footer);
}

/**
 * Links of which one is chosen.
 * @param {string} label
 * @param {{text: string, href: string, chosen: boolean}[]} choices
 */
export function segments(label, choices) {
  const links = choices.map(({ text, href, chosen }) => h("a", { href, "aria-current": chosen && "true" }, text));
  return h("nav.segments", { "aria-label": label }, links);
}

/** How many times the reader has asked for more of each long thing. @type {Map<string, number>} */
const unfolded = new Map();

/**
 * How much of something long to show, and a button that doubles it.
 * @param {string} name
 * @param {number} length
 * @param {number} atFirst
 * @param {string} [label]
 * @returns {[number, Child]}
 */
export function fold(name, length, atFirst, label = "Show more") {
  const times = unfolded.get(name) ?? 0;
  const onclick = () => {
    unfolded.set(name, times + 1);
    redraw();
  };
  const shown = atFirst * 2 ** times;
  return [shown, length > shown && h("button.more", { type: "button", onclick }, label)];
}

/**
 * Somebody's text, which may run to megabytes.
 * @param {string} name
 * @param {string} text
 * @param {number} [atFirst]
 */
export function prose(name, text, atFirst = 4000) {
  // Short lines take up room too, so each counts as a full one.
  const LINE = 100;
  const whole = text.trimEnd();
  const [room] = fold(name, 0, atFirst);
  const lines = whole.slice(0, room).split("\n", room / LINE);
  const shown = clip(whole, lines.join("\n").length);
  const [, more] = fold(name, shown === whole ? 0 : Infinity, atFirst);
  return h("div.prose", null, h("p", { dir: "auto" }, shown), more);
}

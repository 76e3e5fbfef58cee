// A diff, file by file, whose lines take comments. Lines are built only as they come near the screen, and what is built
// is kept, so a drawing costs the same however long the diff is.

import { h } from "./dom.js";
import { clip, number } from "./format.js";
import { lineComments, placeOf, setLineComment } from "./line-comments.js";
import { badge } from "./parts.js";
import { drawNow, redraw } from "./redraw.js";

/** @import { Description } from "./dom.js" */
/** @import { ChangedFile } from "../types.js" */
/** @typedef {{kind: string, old?: number, new?: number, text: string}} Row */
/** @typedef {{rows: Row[], near: Set<number>, blocks: (Description | undefined)[], view?: Description}} Built */

const BLOCK = 100;
/** As in review.css. */
const ROW_HEIGHT = 20;
const LONGEST_LINE = 5000;
const KINDS = { "+": "added", "-": "removed", " ": "context" };
const MODES = { 100644: "a plain file", 100755: "an executable", 120000: "a link", 160000: "a submodule" };

/** @type {WeakMap<ChangedFile, Built>} */
let built = new WeakMap();
/** @type {WeakMap<Element, () => void>} */
const onApproach = new WeakMap();
const watcher = new IntersectionObserver(
  (entries) => entries.forEach(({ isIntersecting, target }) => isIntersecting && onApproach.get(target)?.()),
  { rootMargin: "1500px" },
);

/** For when comments have changed other than in the diff itself. */
export function rebuildDiff() {
  built = new WeakMap();
  redraw();
}

/** @param {string} patch */
function rowsOf(patch) {
  let [before, after] = [0, 0];
  return (patch ? patch.split("\n") : []).map((line) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) [before, after] = [Number(hunk[1]), Number(hunk[2])];
    const kind = KINDS[/** @type {keyof typeof KINDS} */ (line[0] ?? " ")];
    /** @type {Row} */
    const row = { kind: kind ?? "hunk", text: kind ? line.slice(1) : line };
    if (kind && kind !== "added") row.old = before++;
    if (kind && kind !== "removed") row.new = after++;
    return row;
  });
}

/**
 * Spells out what could hide or reorder code.
 * @param {string} text
 */
function visible(text) {
  const spell = (/** @type {string} */ mark) => `‹U+${mark.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}›`;
  const shown =
    text.length > LONGEST_LINE ? `${clip(text, LONGEST_LINE)} (cut from ${number(text.length)} characters)` : text;
  return shown.replace(/\r$/, "␍").replace(/[^\P{Cc}\t]|[\u202a-\u202e\u2066-\u2069]/gu, spell);
}

/** @param {ChangedFile} file */
export const tally = ({ added, removed }) =>
  h("span.tally", null, h("ins", null, `+${number(added)}`), " ", h("del", null, `−${number(removed)}`));

/** @param {ChangedFile} file */
function traits({ old_mode, new_mode, renamed_from, binary, patch }) {
  const kind = MODES[/** @type {keyof typeof MODES} */ (Number(new_mode))];
  return [
    !old_mode && badge("good", "added"),
    !new_mode && badge("bad", "deleted"),
    renamed_from && [badge("ask", "renamed"), h("span.muted", null, "from ", h("bdi", null, visible(renamed_from)))],
    new_mode && new_mode !== (old_mode ?? "100644") && badge("warn", `now ${kind}`),
    binary && badge("quiet", "binary"),
    patch === null && badge("warn", "too large to show"),
  ];
}

/**
 * @param {string} subject
 * @param {ChangedFile} file
 * @param {number} nth
 */
export function fileView(subject, file, nth) {
  const state = built.get(file) ?? { rows: rowsOf(file.patch ?? ""), near: new Set(), blocks: [] };
  built.set(file, state);
  if (state.view) return state.view;
  const blocks = Array.from(
    { length: Math.ceil(state.rows.length / BLOCK) },
    (_, block) => (state.blocks[block] ??= blockView(subject, file, state, block)),
  );
  const header = h(
    "header",
    null,
    h("h3", null, h("bdi", null, visible(file.path))),
    traits(file),
    !file.binary && tally(file),
  );
  const props = {
    key: nth,
    id: `file-${nth}`,
    "aria-label": file.path,
    tabindex: -1,
    "data-stop": true,
    onkeydown: move,
  };
  return (state.view = h("section.panel.file", props, header, blocks));
}

/**
 * @param {string} subject
 * @param {ChangedFile} file
 * @param {Built} state
 * @param {number} block
 * @returns {Description}
 */
function blockView(subject, file, state, block) {
  const rows = state.rows.slice(block * BLOCK, (block + 1) * BLOCK);
  const outdate = () => void (state.view = state.blocks[block] = undefined);
  if (!state.near.has(block)) {
    /** @param {HTMLElement} element */
    const updated = (element) => {
      onApproach.set(element, () => {
        watcher.unobserve(element);
        state.near.add(block);
        outdate();
        redraw();
      });
      watcher.unobserve(element);
      watcher.observe(element);
    };
    return h("div", { style: { height: `${rows.length * ROW_HEIGHT}px` }, updated });
  }
  const comments = lineComments(subject);
  const views = rows.map((row) => {
    const code = h("span.code", null, visible(row.text));
    if (row.kind === "hunk") return [h("div.row.hunk", null, code)];
    const place = placeOf(file.path, row);
    /** @type {(line: Element, text?: string) => void} */
    const set = (line, text) => {
      setLineComment(subject, place, text);
      outdate();
      drawNow();
      if (line instanceof HTMLElement)
        (text === undefined ? line : line.nextElementSibling?.querySelector("textarea"))?.focus();
    };
    /** @param {Event & {currentTarget: Element}} event */
    const open = (event) => {
      event.preventDefault();
      set(event.currentTarget.closest(".row") ?? event.currentTarget, lineComments(subject)[place] ?? "");
    };
    /** @param {KeyboardEvent & {currentTarget: Element}} event */
    const onkeydown = (event) => ["c", "Enter"].includes(event.key) && !event.ctrlKey && !event.metaKey && open(event);
    const numbers = h(
      "span.numbers",
      { onclick: open, title: "Comment on this line" },
      h("i", null, row.old),
      h("i", null, row.new),
    );
    const line = h(
      `div.row.${row.kind}`,
      { tabindex: -1, onkeydown: (/** @type {never} */ event) => void onkeydown(event) },
      numbers,
      code,
    );
    return [line, place in comments && commentBox(subject, place, set)];
  });
  return h("div", null, views);
}

/**
 * @param {string} subject
 * @param {string} place
 * @param {(line: Element, text?: string) => void} set
 */
function commentBox(subject, place, set) {
  /** @param {Element} within */
  const lineOf = (within) => /** @type {HTMLElement} */ (within.closest(".line-comment")?.previousElementSibling);
  const field = h("textarea", {
    rows: 2,
    placeholder: "A comment on this line",
    "aria-label": `Comment on ${place.split(":\n")[0]}`,
    mounted: (element) => Reflect.set(element, "value", lineComments(subject)[place] ?? ""),
    oninput: (/** @type {{target: HTMLTextAreaElement}} */ { target }) => setLineComment(subject, place, target.value),
    onkeydown: (/** @type {KeyboardEvent & {target: HTMLTextAreaElement}} */ event) => {
      if (event.key !== "Escape" && !(event.key === "Enter" && (event.ctrlKey || event.metaKey))) return;
      event.preventDefault();
      if (event.target.value.trim()) lineOf(event.target).focus();
      else set(lineOf(event.target));
    },
  });
  const remove = (/** @type {{target: Element}} */ { target }) => set(lineOf(target));
  return h("div.line-comment", null, field, h("button.bare", { onclick: remove }, "Remove"));
}

/** @param {KeyboardEvent & {target: HTMLElement}} event */
function move(event) {
  const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!by || event.target.matches("textarea")) return;
  const stops = [...document.querySelectorAll(".file, .file .row[tabindex]")];
  const next = stops[stops.indexOf(event.target) + by];
  if (!(next instanceof HTMLElement)) return;
  event.preventDefault();
  next.focus({ preventScroll: true });
  (next.querySelector("header") ?? next).scrollIntoView({ block: "nearest" });
}

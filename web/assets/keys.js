// Keyboard shortcuts. Everything can also be reached with Tab.

import { closeDialog, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { drawNow } from "./redraw.js";
import { href, route } from "./route.js";
import { openNewTask } from "./task-form.js";
import { switchTheme } from "./theme.js";
import { dismissToast, toast } from "./toast.js";

/** @type {{key: string, does: string, act: () => void}[]} */
const SHORTCUTS = [
  { key: "1", does: "Overview", act: () => go("") },
  { key: "2", does: "Board", act: () => go("board") },
  { key: "3", does: "Fleet", act: () => go("fleet") },
  { key: "4", does: "Review", act: () => go("review") },
  { key: "5", does: "Landing", act: () => go("landing") },
  { key: "6", does: "Report", act: () => go("report") },
  { key: "/", does: "Search the board", act: search },
  { key: "n", does: "New task", act: openNewTask },
  { key: "j", does: "Next item", act: () => step(1) },
  { key: "k", does: "Previous item", act: () => step(-1) },
  { key: "h", does: "Column to the left", act: () => cross(-1) },
  { key: "l", does: "Column to the right", act: () => cross(1) },
  { key: "r", does: "Reply to the item, or the task", act: reply },
  { key: "t", does: "Switch between light and dark", act: switchTheme },
  { key: "?", does: "This list", act: openShortcuts },
];

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const all = (selector, within = document) =>
  [...within.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);

/** @param {string} path */
function go(path) {
  location.hash = href(path);
  drawNow();
}

function search() {
  if (route().path !== "board") go("board");
  document.getElementById("search")?.focus();
}

/** @param {number} by */
function step(by) {
  const stops = all("[data-stop]").filter((stop) => stop.checkVisibility());
  const at = stops.findIndex((stop) => stop.contains(document.activeElement));
  const next = at < 0 ? stops.find((stop) => stop.getBoundingClientRect().bottom > 0) : stops[at + by];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: next.offsetHeight > innerHeight / 2 ? "start" : "nearest" });
}

/** @param {number} by */
function cross(by) {
  const columns = all(".column:has(.card)");
  const at = columns.findIndex((column) => column.contains(document.activeElement));
  columns[at < 0 ? 0 : at + by]?.querySelector("a")?.focus();
}

function reply() {
  all("form textarea", document.activeElement?.closest(".item") ?? document)[0]?.focus();
}

export function openShortcuts() {
  const rows = [
    ...SHORTCUTS,
    { key: "] [", does: "Next and previous review" },
    { key: "↓ ↑", does: "Along the lines of a diff" },
    { key: "c", does: "Comment on the line" },
    { key: "a", does: "Approve the result" },
    { key: "s", does: "Send the result back" },
    { key: ". ,", does: "Step on and back in a replay" },
    { key: "Ctrl Enter", does: "Send the form" },
    { key: "Esc", does: "Leave a field or a dialog" },
  ];
  openDialog("Keyboard shortcuts", () => [
    h(
      "dl",
      null,
      rows.map(({ key, does }) => [h("dt", null, h("kbd", null, key)), h("dd", null, does)]),
    ),
    h("div.buttons", null, h("button", { onclick: closeDialog }, "Back")),
  ]);
}

/** The field that is being typed in. If it is taken off the page, the keys that follow were meant for it. @type {Element | undefined} */
let field;

/** @param {EventTarget | null} target */
const isAField = (target) =>
  target instanceof HTMLElement && target.matches("input:not([type=checkbox], [type=range]), textarea, select");

export function watchKeys() {
  for (const event of ["focusin", "input"]) {
    addEventListener(event, ({ target }) => isAField(target) && (field = /** @type {Element} */ (target)));
  }
  for (const event of ["pointerdown", "submit", "hashchange"]) addEventListener(event, () => (field = undefined));
  addEventListener("keydown", onKey);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { target, key } = event;
  if (key === "Escape" || key === "Tab" || (key === "Enter" && event.defaultPrevented && target === field))
    field = undefined;
  // Some layouts make brackets with Alt Gr, which comes as both Ctrl and Alt.
  const isModified = event.metaKey || (event.ctrlKey !== event.altKey && !"[]".includes(key));
  if (isModified || event.isComposing || event.defaultPrevented || document.querySelector("dialog")) return;
  if (isAField(target)) {
    if (key !== "Escape") return;
    // In a search field it would also erase the words.
    event.preventDefault();
    return /** @type {HTMLElement | null} */ (/** @type {Element} */ (target).closest("[tabindex]"))?.focus({
      preventScroll: true,
    });
  }
  if (key === "Escape") return dismissToast();
  if (field && !field.isConnected && (key.length === 1 || key === "Enter")) {
    event.preventDefault();
    return toast("warn", "The field that you were typing in has gone. Press Esc to use the keys again.");
  }
  // A view's own keys are marked on the buttons that they press.
  const button = all("[data-key]").find((marked) => marked.dataset.key === key);
  const act = button ? () => button.click() : SHORTCUTS.find((shortcut) => shortcut.key === key)?.act;
  if (!act) return;
  event.preventDefault();
  act();
}

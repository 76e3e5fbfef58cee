// Keyboard shortcuts. Everything can also be reached with Tab.

import { closeDialog, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { drawNow } from "./redraw.js";
import { href, route } from "./route.js";
import { openNewTask } from "./task-form.js";
import { switchTheme } from "./theme.js";
import { dismissToast } from "./toast.js";

/** @type {{key: string, does: string, act: () => void}[]} */
const SHORTCUTS = [
  { key: "1", does: "Overview", act: () => go("") },
  { key: "2", does: "Board", act: () => go("board") },
  { key: "3", does: "Fleet", act: () => go("fleet") },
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
  stops[at < 0 ? 0 : at + by]?.focus();
}

/** @param {number} by */
function cross(by) {
  const columns = all(".column:has(.card)");
  const at = columns.findIndex((column) => column.contains(document.activeElement));
  columns[at < 0 ? 0 : at + by]?.querySelector("a")?.focus();
}

function reply() {
  all("textarea", document.activeElement?.closest(".item") ?? document)[0]?.focus();
}

export function openShortcuts() {
  const rows = [
    ...SHORTCUTS,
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

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector("dialog")) return;
  const typing = target instanceof HTMLElement && target.matches("input:not([type=checkbox]), textarea, select");
  if (key === "Escape") {
    if (!typing) return dismissToast();
    // In a search field it would also erase the words.
    event.preventDefault();
    /** @type {HTMLElement | null} */ (target.closest("[tabindex]"))?.focus({ preventScroll: true });
  }
  const shortcut = !typing && SHORTCUTS.find((shortcut) => shortcut.key === key);
  if (!shortcut) return;
  event.preventDefault();
  shortcut.act();
}

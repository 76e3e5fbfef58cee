// A line at the foot of the page that says what came of an action.

import { h } from "./dom.js";
import { dot, sentence } from "./parts.js";
import { redraw } from "./redraw.js";

/** @type {{tone: "good" | "bad", text: string} | null} */
let shown = null;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;

/**
 * @param {"good" | "bad"} tone A refusal stays until it is dismissed.
 * @param {string} text
 */
export function toast(tone, text) {
  shown = { tone, text };
  clearTimeout(timer);
  if (tone === "good") timer = setTimeout(dismissToast, 5000);
  redraw();
}

export function dismissToast() {
  shown = null;
  redraw();
}

export function toastView() {
  const dismiss = h("button.bare", { onclick: dismissToast, "aria-label": "Dismiss" }, "×");
  const line = shown && h("div.toast", null, dot(shown.tone), h("p", null, sentence(shown.text)), dismiss);
  return h("div.toasts", { role: "status" }, line);
}

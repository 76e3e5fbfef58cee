// Lines at the foot of the page that say what came of actions. None goes away by itself.

import { Failure } from "./api.js";
import { h } from "./dom.js";
import { dot, sentence } from "./parts.js";
import { redraw } from "./redraw.js";
import { refusalText } from "./remedies.js";

/** @typedef {"good" | "warn" | "bad"} Tone */

const MOST_SHOWN = 3;
const MOST_KEPT = 50;

/** Oldest first. @type {{id: number, tone: Tone, said: string | Failure}[]} */
let toasts = [];
let lastId = 0;

/**
 * Good news gives way to the next outcome. Anything else stays until it is dismissed.
 * @param {Tone} tone
 * @param {string | Failure} said
 */
export function toast(tone, said) {
  const kept = toasts.filter((other) => other.tone !== "good" && String(other.said) !== String(said));
  toasts = [...kept, { id: ++lastId, tone, said }].slice(-MOST_KEPT);
  redraw();
}

/** @param {number} [id] The newest, if absent. */
export function dismissToast(id = toasts.at(-1)?.id) {
  toasts = toasts.filter((other) => other.id !== id);
  redraw();
}

export function toastView() {
  const lines = toasts.slice(-MOST_SHOWN).map(({ id, tone, said }) => {
    const dismiss = h("button.bare", { onclick: () => dismissToast(id), "aria-label": "Dismiss" }, "×");
    const text = said instanceof Failure ? refusalText(said) : sentence(said);
    return h("div.toast", { key: id }, dot(tone), h("p", null, text), dismiss);
  });
  const earlier = toasts.length > MOST_SHOWN && h("div.toast.muted", null, `and ${toasts.length - MOST_SHOWN} earlier`);
  return h("div.toasts", { role: "status" }, earlier, lines);
}

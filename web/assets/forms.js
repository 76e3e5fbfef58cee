// Buttons and forms that write. Each waits for its answer, shows a refusal in place, and keeps what was typed.

import { Failure, forgetDoubt } from "./api.js";
import { h } from "./dom.js";
import { draftOf, keepDraft } from "./drafts.js";
import { drawNow, redraw } from "./redraw.js";
import { refusalText } from "./remedies.js";
import { refreshAll } from "./store.js";
import { toast } from "./toast.js";

/** @import { Child, Props } from "./dom.js" */
/** What came of a write. Words alone are good news. @typedef {string | {tone: "warn", text: string}} Outcome */
/** @typedef {(values: Record<string, string>) => Promise<Outcome>} Act */

/** @type {Set<string>} */
const underWay = new Set();
/** @type {Map<string, Failure>} */
const refusals = new Map();

/**
 * @param {string} name
 * @param {() => Promise<Outcome>} act
 * @param {(refusal: Failure) => void} refused
 */
async function attempt(name, act, refused) {
  if (underWay.has(name)) return;
  underWay.add(name);
  refusals.delete(name);
  drawNow();
  try {
    const outcome = await act();
    if (typeof outcome === "string") toast("good", outcome);
    else toast(outcome.tone, outcome.text);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    refused(error);
  } finally {
    underWay.delete(name);
    refreshAll();
    // The next key or click may come before the next frame.
    drawNow();
  }
}

/**
 * By the second click of a double click, the first may have put another task's button under the pointer.
 * @param {MouseEvent} click
 */
const isRepeat = (click) => click.detail > 1;

/**
 * A button that acts at once.
 * @param {string} name Unique to this act and what it is done to.
 * @param {string} label
 * @param {() => Promise<Outcome>} act
 * @param {Props} [props]
 */
export function actionButton(name, label, act, props) {
  /** @param {MouseEvent} click */
  const onclick = (click) => isRepeat(click) || attempt(name, act, (refusal) => toast("bad", refusal));
  // A disabled button would lose the focus.
  return h(
    "button",
    { key: name, type: "button", onclick, "aria-disabled": underWay.has(name) && "true", ...props },
    label,
  );
}

/**
 * A button that opens a dialog.
 * @param {string} label
 * @param {() => void} onclick
 * @param {Props} [props]
 */
export const opener = (label, onclick, props) =>
  h("button", { key: label, type: "button", onclick, "aria-haspopup": "dialog", ...props }, label);

/**
 * Puts back what was typed in a form when it was last on the page.
 * @param {string} name
 * @param {HTMLElement} element
 */
function restoreDraft(name, element) {
  for (const [field, value] of Object.entries(draftOf(name))) {
    const control = /** @type {HTMLFormElement} */ (element).elements.namedItem(field);
    if (!(control instanceof HTMLElement)) continue;
    if (control.matches("[type=checkbox]")) Reflect.set(control, "checked", Boolean(value));
    else Reflect.set(control, "value", value);
    if (value) control.closest("details")?.setAttribute("open", "");
  }
}

/**
 * @param {string} name
 * @param {Act} act
 * @param {Child[]} content
 */
export function form(name, act, ...content) {
  /** @param {SubmitEvent & {currentTarget: HTMLFormElement}} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const element = event.currentTarget;
    const sent = [...new FormData(element, event.submitter)];
    const values = Object.fromEntries(sent.map(([field, value]) => [field, String(value)]));
    const send = async () => {
      const outcome = await act(values);
      // Anything typed since it was sent is the start of the next.
      if ([...new FormData(element)].every(([field, value]) => values[field] === value)) {
        element.reset();
        keepDraft(name, {});
        // A card with the caret in it would stay, though its matter is settled.
        if (element.contains(document.activeElement))
          /** @type {HTMLElement | null} */ (element.closest("article.item"))?.focus({ preventScroll: true });
      }
      return outcome;
    };
    void attempt(name, send, (refusal) => (element.isConnected ? refusals.set(name, refusal) : toast("bad", refusal)));
  };
  /** @param {KeyboardEvent & {currentTarget: HTMLFormElement}} event */
  const onkeydown = (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    event.currentTarget.requestSubmit();
  };
  /** @param {MouseEvent & {target: Element}} click */
  const onclick = (click) => {
    if (isRepeat(click) && click.target.closest("button")) click.preventDefault();
  };
  // In a long form the refusal would be out of sight.
  /** @param {HTMLElement} element */
  const reveal = (element) => element.scrollIntoView({ block: "nearest" });
  const refusal = refusals.get(name);
  /** @param {HTMLElement} element */
  const mounted = (element) => {
    restoreDraft(name, element);
    if (refusals.delete(name)) redraw();
  };
  /** @param {{target: HTMLInputElement}} event */
  const oninput = ({ target }) => {
    forgetDoubt();
    const value = target.type === "checkbox" && !target.checked ? "" : target.value;
    if (!target.hasAttribute("data-fresh")) keepDraft(name, { ...draftOf(name), [target.name]: value });
  };
  return h(
    "form",
    {
      key: name,
      "data-name": name,
      onsubmit,
      onkeydown,
      onclick,
      oninput,
      mounted,
      "aria-busy": underWay.has(name) && "true",
    },
    content,
    refusal && h("p.refusal", { role: "alert", mounted: reveal }, refusalText(refusal)),
  );
}

/**
 * A form of one growing field, `text`, with its buttons beside it.
 * @param {string} name
 * @param {{label: string, submit: string,  plain?: boolean}} words
 * @param {Act} act
 * @param {Child[]} more
 */
export function replyForm(name, { label, submit, plain }, act, ...more) {
  const field = h("textarea", {
    name: "text",
    rows: 1,
    required: true,
    placeholder: label,
    "aria-label": label,
  });
  const buttons = h("div.buttons", null, h("button", { class: !plain && "primary" }, submit), more);
  return form(name, act, h("div.reply", null, field, buttons));
}

/**
 * @param {string} label
 * @param {Child} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  return h("label.field", null, h("span", null, label, hint && h("small", null, ` ${hint}`)), control);
}

/**
 * @param {string} name
 * @param {string} label
 * @param {Props} [props] With `data-fresh`, it is no part of a draft.
 */
export function checkbox(name, label, props) {
  return h("label.check", null, h("input", { type: "checkbox", name, ...props }), label);
}

/**
 * @param {string[]} values
 * @param {string} [none] What choosing none of them is called.
 */
export function options(values, none) {
  return [none && h("option", { value: "" }, none), values.map((value) => h("option", { key: value, value }, value))];
}

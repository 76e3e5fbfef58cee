// Buttons and forms that write. Each waits for its answer, shows a refusal in place, and keeps what was typed.

import { Failure } from "./api.js";
import { h } from "./dom.js";
import { capital } from "./format.js";
import { sentence } from "./parts.js";
import { drawNow, redraw } from "./redraw.js";
import { refreshAll } from "./store.js";
import { toast } from "./toast.js";

/** @import { Child, Props } from "./dom.js" */
/** Makes a write, and says what came of it. @typedef {(values: Record<string, string>) => Promise<string>} Act */

/** @type {Set<string>} */
const underWay = new Set();
/** @type {Map<string, string>} */
const refusals = new Map();
/** What was typed and not sent, so that a look at another view does not lose it. @type {Map<string, string>} */
const drafts = new Map();

/**
 * @param {string} name
 * @param {() => Promise<string>} act
 * @param {(message: string) => void} refused
 */
async function attempt(name, act, refused) {
  if (underWay.has(name)) return;
  underWay.add(name);
  refusals.delete(name);
  drawNow();
  try {
    toast("good", await act());
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    refused(capital(error.message));
  } finally {
    underWay.delete(name);
    refreshAll();
    redraw();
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
 * @param {() => Promise<string>} act
 * @param {Props} [props]
 */
export function actionButton(name, label, act, props) {
  /** @param {MouseEvent} click */
  const onclick = (click) => isRepeat(click) || attempt(name, act, (message) => toast("bad", message));
  // A disabled button would lose the focus.
  return h(
    "button",
    { key: name, type: "button", onclick, "aria-disabled": underWay.has(name) && "true", ...props },
    label,
  );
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
        drafts.delete(name);
      }
      return outcome;
    };
    void attempt(name, send, (message) => (element.isConnected ? refusals.set(name, message) : toast("bad", message)));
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
  const mounted = () => refusals.delete(name) && redraw();
  return h(
    "form",
    { key: name, onsubmit, onkeydown, onclick, mounted, "aria-busy": underWay.has(name) && "true" },
    content,
    refusal && h("p.refusal", { role: "alert", mounted: reveal }, sentence(refusal)),
  );
}

/**
 * A form of one growing field, `text`, with its buttons beside it.
 * @param {string} name
 * @param {{label: string, submit: string, optional?: boolean, plain?: boolean}} words
 * @param {Act} act
 * @param {Child[]} more
 */
export function replyForm(name, { label, submit, optional, plain }, act, ...more) {
  const field = h("textarea", {
    name: "text",
    rows: 1,
    required: !optional,
    placeholder: label,
    "aria-label": label,
    mounted: (element) => Reflect.set(element, "value", drafts.get(name) ?? ""),
    oninput: (/** @type {{target: HTMLTextAreaElement}} */ event) => drafts.set(name, event.target.value),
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
 */
export function checkbox(name, label) {
  return h("label.check", null, h("input", { type: "checkbox", name }), label);
}

/**
 * @param {string[]} values
 * @param {string} [none] What choosing none of them is called.
 */
export function options(values, none) {
  return [none && h("option", { value: "" }, none), values.map((value) => h("option", { key: value, value }, value))];
}

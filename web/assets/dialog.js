// The one modal dialog. The browser traps the focus in it, closes it on Escape and gives the focus back.

import { h } from "./dom.js";
import { hasDraft, keepDraft } from "./drafts.js";
import { form } from "./forms.js";
import { sentence } from "./parts.js";
import { readTask } from "./readings.js";
import { drawNow } from "./redraw.js";

/** @import { Child } from "./dom.js" */
/** @import { Act, Outcome } from "./forms.js" */
/** @import { TaskDetail } from "../types.js" */
/** @typedef {{title: string, submit: string, danger?: boolean}} Words */

/** @type {{title: string, content: () => Child} | null} */
let open = null;

/**
 * @param {string} title
 * @param {() => Child} content
 */
export function openDialog(title, content) {
  open = { title, content };
  // The very next key belongs to the dialog.
  drawNow();
}

export function closeDialog() {
  document.querySelector("dialog")?.close();
  open = null;
  drawNow();
}

/** @param {string} text */
export const explanation = (text) => h("p.muted", null, sentence(text));

/**
 * A dialog that is a form, and closes once its act is done. What was typed in it is there when it is next opened.
 * @param {Words} words
 * @param {Act} act
 * @param {() => Child} fields
 * @param {() => Child} [footer] It comes after the buttons, so that it does not move them.
 */
export function openForm({ title, submit, danger }, act, fields, footer) {
  /** @type {Act} */
  const finish = async (values) => {
    const outcome = await act(values);
    if (open?.content === content) closeDialog();
    return outcome;
  };
  const forget = () => {
    keepDraft(title, {});
    closeDialog();
  };
  /** @returns {Child} */
  const content = () => {
    const buttons = h(
      "div.buttons",
      null,
      hasDraft(title) && h("button.bare", { type: "button", onclick: forget }, "Discard the draft"),
      h("button", { type: "button", onclick: closeDialog }, "Back"),
      h("button.primary", { class: danger && "danger" }, submit),
    );
    return form(title, finish, fields(), buttons, footer?.());
  };
  openDialog(title, content);
}

/**
 * A form about a task as the person saw it. If the task changes meanwhile, the form says so, and has a second button
 * for the task as it is now.
 * @param {TaskDetail} seen
 * @param {Words & {anyway?: (now: TaskDetail) => string | false, aboutAResult?: () => void}} words With
 * `aboutAResult`, which shows the newest result, there is no second button once a newer one has come in.
 * @param {(values: Record<string, string>, task: TaskDetail) => Promise<Outcome>} act
 * @param {() => Child} fields
 */
export function openTaskForm(seen, words, act, fields) {
  let now = seen;
  const footer = () => {
    now = readTask(seen.id).data ?? now;
    if (now.revision <= seen.revision) return null;
    // What was written about one result is not meant for another.
    const hasOtherResults = seen.state === "review" && now.results.some((run) => !seen.results.includes(run));
    if (hasOtherResults && words.aboutAResult) {
      const onclick = () => {
        closeDialog();
        words.aboutAResult?.();
      };
      return h(
        "div.changed",
        { role: "alert" },
        h("p", null, "A newer result has come in. What you typed is kept."),
        h("button", { type: "button", onclick }, "Show it"),
      );
    }
    const what = now.state === seen.state ? `It is still ${now.state}` : `Its state is now ${now.state}`;
    return h(
      "div.changed",
      { role: "alert" },
      h("p", null, `This task has changed since you opened this. ${what}.`),
      now.actions.length > 0 &&
        h(
          "button",
          { key: now.revision, name: "anyway", value: "yes" },
          words.anyway?.(now) || `${words.submit} anyway`,
        ),
    );
  };
  openForm(words, ({ anyway, ...values }) => act(values, anyway ? now : seen), fields, footer);
}

export function dialogView() {
  /** @param {HTMLElement} element */
  const mounted = (element) => /** @type {HTMLDialogElement} */ (element).showModal();
  /** @param {{target: HTMLElement}} event */
  const onclose = (event) => event.target.isConnected && closeDialog();
  return (
    open &&
    h(
      "dialog",
      { key: open.title, mounted, oncancel: closeDialog, onclose, "aria-labelledby": "dialog-title" },
      h("h2", { id: "dialog-title" }, open.title),
      open.content(),
    )
  );
}

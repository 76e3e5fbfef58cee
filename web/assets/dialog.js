// The one modal dialog. The browser traps the focus in it, closes it on Escape and gives the focus back.

import { h } from "./dom.js";
import { form } from "./forms.js";
import { drawNow } from "./redraw.js";

/** @import { Child } from "./dom.js" */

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

/**
 * A dialog that is a form, and closes once its act is done.
 * @param {{title: string, submit: string, danger?: boolean}} words
 * @param {import("./forms.js").Act} act
 * @param {() => Child} fields
 */
export function openForm({ title, submit, danger }, act, fields) {
  /** @type {import("./forms.js").Act} */
  const finish = async (values) => {
    const outcome = await act(values);
    if (open?.content === content) closeDialog();
    return outcome;
  };
  const back = h("button", { type: "button", onclick: closeDialog }, "Back");
  const buttons = h("div.buttons", null, back, h("button.primary", { class: danger && "danger" }, submit));
  /** @returns {Child} */
  const content = () => form(title, finish, fields(), buttons);
  openDialog(title, content);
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

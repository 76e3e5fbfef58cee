// Controls that narrow a view, and keep their values in its address.

import { h } from "./dom.js";
import { capital } from "./format.js";
import { options } from "./forms.js";
import { refine, route } from "./route.js";

/** @typedef {{target: HTMLInputElement}} Change */

const TYPING_PAUSE = 200;

/** @type {Map<string, ReturnType<typeof setTimeout>>} */
const typing = new Map();

/**
 * @param {string} name
 * @param {string} label
 */
export function textFilter(name, label) {
  /** @param {Change} event */
  const oninput = ({ target }) => {
    clearTimeout(typing.get(name));
    const { hash } = location;
    const apply = () => {
      typing.delete(name);
      if (target.isConnected && (target.matches(":focus") || hash === location.hash))
        refine({ [name]: target.value, before: null });
    };
    typing.set(name, setTimeout(apply, TYPING_PAUSE));
  };
  /** @param {HTMLElement} box */
  const updated = (box) => {
    const value = route().query[name] ?? "";
    if (!typing.has(name) && Reflect.get(box, "value") !== value) Reflect.set(box, "value", value);
  };
  return h("input", {
    id: name,
    type: "search",
    autocomplete: "off",
    oninput,
    updated,
    placeholder: label,
    "aria-label": label,
  });
}

/**
 * @param {string} name
 * @param {string[]} values
 * @param {string} none
 */
export function choiceFilter(name, values, none) {
  const value = route().query[name] ?? "";
  /** @param {Change} event */
  const onchange = ({ target }) => refine({ [name]: target.value, before: null });
  const all = [...new Set([...values, value])].filter(Boolean);
  const updated = (/** @type {HTMLElement} */ list) =>
    Reflect.get(list, "value") !== value && Reflect.set(list, "value", value);
  return h("select", { "aria-label": capital(name), onchange, updated }, options(all, none));
}

/** @param {string} name */
export const isOn = (name) => ["true", "1"].includes(route().query[name] ?? "");

/**
 * @param {string} name
 * @param {string} label
 */
export function flagFilter(name, label) {
  const box = h("input", {
    type: "checkbox",
    updated: (element) => Reflect.set(element, "checked", isOn(name)),
    onclick: (/** @type {Change} */ { target }) => refine({ [name]: target.checked ? "true" : null, before: null }),
  });
  return h("label.check", null, box, label);
}

// Reasons why work is not running, each with what would change it.

import { h } from "./dom.js";
import { gist } from "./format.js";
import { leftOut, sentence } from "./parts.js";
import { advice } from "./remedies.js";

/** @import { Cause } from "../types.js" */
/** @typedef {Omit<Cause, "code"> & {code: string}} Reason An error can stand for one too. */

const MOST_REASONS = 20;

/** @param {Reason} reason */
function reasonView({ message, fix, remedies }) {
  return h("li", null, h("p", null, sentence(gist(message))), fix && h("p.fix", null, "Next: ", advice(fix, remedies)));
}

/** @param {Reason[]} reasons */
export function reasonList(reasons) {
  const more = reasons.length - MOST_REASONS;
  return h(
    "ul.reasons",
    null,
    reasons.slice(0, MOST_REASONS).map(reasonView),
    more > 0 && h("li", null, leftOut(more)),
  );
}

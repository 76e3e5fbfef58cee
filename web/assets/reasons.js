// Reasons why work is not running, each with what would change it.

import { write } from "./api.js";
import { h } from "./dom.js";
import { gist } from "./format.js";
import { actionButton } from "./forms.js";
import { leftOut, sentence } from "./parts.js";
import { href, route } from "./route.js";

/** @import { Cause, Remedy } from "../types.js" */
/** @typedef {Omit<Cause, "code"> & {code: string}} Reason An error can stand for one too. */

const MOST_REASONS = 20;

/**
 * @param {boolean} paused
 * @param {string | null} [profile] The whole fleet, if absent.
 */
export function pauseButton(paused, profile) {
  const verb = paused ? "Resume" : "Pause";
  const act = async () => {
    await write(`/${verb.toLowerCase()}`, { profile });
    return `${profile ?? "The fleet"} ${paused ? "may start runs again" : "will start no new runs"}.`;
  };
  const label = `${verb} ${profile ?? "the fleet"}`;
  return actionButton(`pause ${profile ?? ""}`, profile ? verb : label, act, { "aria-label": label });
}

/**
 * What the dashboard can do of a remedy. Those that steer a task are on that task's page.
 * @param {Remedy} remedy
 */
function control(remedy) {
  /** @type {(path: string, text: string) => import("./dom.js").Child} */
  const link = (path, text) => path !== route().path && h("a.button", { href: href(path) }, text);
  if (remedy.action === "resume") return pauseButton(true, remedy.profile);
  if (remedy.action === "read_profile_log") return link(`workers/${remedy.profile}`, "Read its log");
  if (remedy.action === "why" && remedy.task) return link(`tasks/${remedy.task}`, "See why");
  return null;
}

/** @param {Reason} reason */
function reasonView({ message, fix, remedies }) {
  // A fix that is all one command has no backticks to mark it.
  const next = fix && (remedies.length > 0 && !fix.includes("`") ? h("code", null, fix) : sentence(fix));
  return h(
    "li",
    null,
    h("p", null, sentence(gist(message))),
    next && h("p.fix", null, "Next: ", next, remedies.map(control)),
  );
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

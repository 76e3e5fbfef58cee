// drover's advice names commands. Here each becomes the page's own way of doing the same, where it has one.

import { connection } from "./connection.js";
import { h } from "./dom.js";
import { capital } from "./format.js";
import { sentence } from "./parts.js";
import { resumeButton } from "./pausing.js";
import { href, route } from "./route.js";
import { remedyButton } from "./steering.js";
import { openNewTask } from "./task-form.js";

/** @import { Child } from "./dom.js" */
/** @import { Remedy } from "../types.js" */

/** These are put into words, and not as a command. */
const WORDED = new Set(["give", "give_command", "omit_token", "check_token", "name_run", "name_agent", "act_as"]);

/**
 * @param {string} path
 * @param {string} text
 * @param {import("./route.js").Query} [query]
 */
const link = (path, text, query) =>
  path === route().path && !query ? "this page" : h("a", { href: href(path, query) }, text);

/**
 * Leads to where a task's decisions are made: on its own page if that is open, and otherwise on the overview.
 * @param {string} text
 */
function toDecision(text) {
  const onclick = () => {
    const card = document.querySelector("#decisions .item");
    if (card instanceof HTMLElement) (card.querySelector("textarea") ?? card).focus();
    else location.hash = href("");
  };
  return h("button.inline", { type: "button", onclick }, text);
}

/**
 * @param {Remedy} remedy
 * @returns {Child} Nothing, if it takes a terminal.
 */
function control(remedy) {
  switch (remedy.action) {
    case "why":
      return remedy.task ? link(`tasks/${remedy.task}`, `the page of task ${remedy.task}`) : "a task's page";
    case "show_task":
      return "a task's page";
    case "read_log":
      return link(`tasks/${remedy.task}`, `the log of task ${remedy.task}`);
    case "approve":
    case "close":
    case "diff":
      return remedy.task && link(`review/${remedy.task}`, `the review of task ${remedy.task}`);
    case "answer":
    case "accept_proposal":
      return toDecision("Answer the question");
    case "adopt_and_answer":
      return toDecision("Adopt it and answer");
    case "settle_effect":
      return toDecision("Say whether it happened");
    case "resolve":
      return toDecision("Resolve the note");
    case "ack":
    case "read_inbox":
      return link("", "the overview");
    case "read_profile_log":
      return link(`workers/${remedy.profile}`, `the log of ${remedy.profile}`);
    case "read_daemon_log":
      return !remedy.host && link("daemon", "the daemon's log");
    case "read_landing_log":
      return link("landing/log", "the merge queues' log");
    case "list_tasks":
      return link("board", "the board", { state: remedy.state });
    case "list_scheduled_tasks":
      return link("board", "its tasks", { schedule: remedy.schedule });
    case "read_status":
    case "list_locks":
    case "list_hosts":
    case "list_schedules":
      return link("fleet", "the fleet's page");
    case "resume_host":
    case "resume_schedule":
      return ["Resume, on ", link("fleet", "the fleet's page")];
    case "trigger_schedule":
      return ["Run now, on ", link("fleet", "the fleet's page")];
    case "resume":
      return resumeButton(remedy.profile, { class: "inline" }, `Let ${remedy.profile ?? "the fleet"} go on`);
    case "add":
      return h("button.inline", { type: "button", onclick: openNewTask }, "Publish a task");
    default:
      return remedyButton(remedy);
  }
}

/**
 * One of drover's sentences, with the remedies that it mentions, in their order.
 * @param {string} text
 * @param {Remedy[]} remedies
 * @returns {Child}
 */
export function advice(text, remedies) {
  // Advice that is all commands has no backticks, and adds to them as a shell's comment does.
  const marked = text.startsWith("drover ")
    ? text
        .replace(/drover [^#&]*?(?=\s+#|\s+&&|$)/g, "`$&`")
        .replace(/\s+# or:/g, " or")
        .replace(/\s+#/g, ",")
    : text;
  const parts = marked.split(/(`drover [^`\n]*`)/);
  const commands = remedies.filter(({ action }) => !WORDED.has(action));
  // Otherwise a task's own text has a command in it, and nobody can tell which is which.
  if (parts.length !== 2 * commands.length + 1) return sentence(marked);
  // What is for a member to do stays its command.
  return parts.map(
    (part, nth) => (nth % 2 && !part.includes(" --as ") && control(commands[nth >> 1])) || sentence(part),
  );
}

/** @param {import("./api.js").Failure} failure */
export function refusalText(failure) {
  if (failure.status === 0 && connection.openedAt > failure.at) {
    return "The connection is back. If what you asked for has not happened, ask again.";
  }
  return advice(capital(failure.message), failure.remedies);
}

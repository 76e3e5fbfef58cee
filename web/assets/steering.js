// The operator's commands on a task. The board says which are allowed, in the task's `actions`.

import { Failure, request, write } from "./api.js";
import { previewDecision, requireAsPreviewed } from "./bulk.js";
import { explanation, openTaskForm } from "./dialog.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { actionButton, checkbox, field, opener, options } from "./forms.js";
import { pending, taskLinks } from "./parts.js";
import { profileNames } from "./readings.js";
import { href } from "./route.js";
import { openEditTask } from "./task-form.js";
import { toast } from "./toast.js";
import { openSendBack } from "./verdicts.js";

/** @import { Child, Props } from "./dom.js" */
/** @import { Action, Remedy, Task, TaskDetail } from "../types.js" */

/**
 * Makes a write about a task, which is refused unless the task is still as it is here.
 * @param {Task} task
 * @param {string} verb
 * @param {string} outcome
 * @param {object} [fields]
 */
export async function steer(task, verb, outcome, fields) {
  await write(`/tasks/${task.id}/${verb}`, fields, { seen: [task] });
  return `Task ${task.id} ${outcome}.`;
}

/**
 * A button that acts at once. It is another button when the task has changed.
 * @param {Task} task
 * @param {string} label
 * @param {() => Promise<string>} act
 * @param {Props} [props]
 */
export const taskButton = (task, label, act, props) =>
  actionButton(`${label} ${task.id}.${task.revision}`, label, act, props);

/**
 * @param {Task} task
 * @param {Props} [props]
 */
export const adoptButton = (task, props) => taskButton(task, "Adopt", () => steer(task, "adopt", "is yours"), props);

/**
 * A command that is confirmed in a dialog.
 * @typedef {object} Command
 * @property {string} label
 * @property {string} [submit]
 * @property {boolean} [danger]
 * @property {(now: TaskDetail) => string | false} [anyway]
 * @property {(task: TaskDetail) => Child} fields
 * @property {(values: Record<string, string>, task: TaskDetail) => Promise<string>} act
 */

const CASCADE = { action: "cancel", force: true, cascade: true };

/** @satisfies {Record<string, Command>} */
const COMMANDS = {
  cancel: {
    label: "Cancel",
    submit: "Cancel the task",
    danger: true,
    anyway: ({ state }) => state === "running" && "Stop its worker and cancel",
    fields: cancelFields,
    // A reviewer may be at work on a task in review. The revision keeps this from a worker that started since.
    act: async ({ cascade }, task) => {
      if (cascade) await requireAsPreviewed([task], CASCADE, false);
      return steer(task, "cancel", "is cancelled", { force: true, cascade: Boolean(cascade) });
    },
  },
  reclaim: {
    label: "Reclaim",
    fields: () => explanation("Its worker will be stopped and the task started again, with no failure counted."),
    act: (_, task) => steer(task, "reclaim", "is reclaimed"),
  },
  reassign: {
    label: "Reassign",
    fields: (task) => {
      const others = profileNames().filter((name) => name !== task.profile);
      return [
        field("Profile", h("select", { name: "profile", required: true }, options(others, "Choose one"))),
        explanation("Any worker that is on it will be stopped, and its attempts start afresh."),
      ];
    },
    act: ({ profile }, task) => steer(task, "reassign", `is moved to ${profile}`, { profile }),
  },
  block: {
    label: "Block",
    fields: () => [
      field("Reason", h("input", { name: "reason", required: true, autocomplete: "off" })),
      explanation("It is set aside until you unblock it. Any worker that is on it will be stopped."),
    ],
    act: ({ reason }, task) => steer(task, "block", "is blocked", { reason }),
  },
  unblock: {
    label: "Unblock",
    fields: () => field("Note", h("textarea", { name: "note", rows: 2 }), "for the next run, if you like"),
    act: ({ note }, task) => steer(task, "unblock", "is unblocked", { note }),
  },
  retry: {
    label: "Retry",
    fields: () => explanation("It is tried again now, with all its attempts."),
    act: (_, task) => steer(task, "retry", "will be tried again now"),
  },
  complete: {
    label: "Complete",
    fields: () =>
      field("Summary", h("textarea", { name: "summary", rows: 3, required: true }), "later tasks read this"),
    act: ({ summary }, task) => steer(task, "complete", "is done", { summary }),
  },
  adopt: {
    label: "Adopt",
    fields: ({ owner }) => explanation(`You become its owner, in place of ${owner}.`),
    act: (_, task) => steer(task, "adopt", "is yours"),
  },
  land: {
    label: "Land",
    fields: () => explanation("Its branch, as it is now, joins the merge queue, or goes to its pull request."),
    act: async (_, task) => {
      await write("/landings", { tasks: [task.id] }, { seen: [task] });
      return `Task ${task.id} is landing.`;
    },
  },
  start_now: {
    label: "Start",
    fields: () => explanation("It no longer waits for its start time."),
    act: (_, task) => edit(task, { at: "+0s" }, "no longer waits for its time"),
  },
  add_like: {
    label: "Copy",
    fields: () => explanation("A new task is published with the same brief and settings."),
    act: async (_, task) => `Task ${(await publishCopy(task)).id} is published, as a copy.`,
  },
};

/** @param {TaskDetail} task */
function cancelFields(task) {
  const preview = previewDecision([task], CASCADE, false);
  const later = preview.data?.tasks.filter((id) => id !== task.id) ?? [];
  const isAtWork = task.state === "running" || task.runs.some((run) => !run.ended_at);
  return [
    explanation(`${isAtWork ? "Its worker will be stopped. " : ""}This cannot be undone.`),
    !preview.data && pending(preview),
    later.length > 0 && [
      h("p.caution", null, `${count(later.length, "task")} cannot start without it: `, taskLinks(later), "."),
      checkbox("cascade", "Also cancel every task that comes after it", { "data-fresh": true }),
    ],
  ];
}

/**
 * @param {Task} task
 * @param {object} changes
 * @param {string} outcome
 */
async function edit(task, changes, outcome) {
  await write(`/tasks/${task.id}`, changes, { method: "PATCH", seen: [task] });
  return `Task ${task.id} ${outcome}.`;
}

/** @param {Task} task */
const publishCopy = async (task) => /** @type {Task} */ (await write("/tasks", { like: task.id }, { once: "" }));

/**
 * @param {Command} command
 * @param {TaskDetail} task
 */
function openCommand({ label, submit = label, fields, act, ...words }, task) {
  const subject = h("p", { dir: "auto" }, task.title, " ", h("span.muted", null, `(${task.state})`));
  openTaskForm(task, { title: `${label} task ${task.id}`, submit, ...words }, act, () => [subject, fields(task)]);
}

/**
 * @param {keyof typeof COMMANDS} name
 * @param {TaskDetail} task
 * @param {Props} [props]
 */
export const commandButton = (name, task, props) =>
  opener(`${COMMANDS[name].label}…`, () => openCommand(COMMANDS[name], task), props);

/**
 * For a place that knows only a task's id. The dialog shows the task as it is then.
 * @param {number} id
 * @param {string} text
 * @param {keyof typeof COMMANDS | ((task: TaskDetail) => void)} what
 * @param {Props} [props]
 */
export function commandButtonFor(id, text, what, props) {
  const open = async () => {
    try {
      const task = /** @type {TaskDetail} */ (await request(`/tasks/${id}`));
      if (typeof what === "string") openCommand(COMMANDS[what], task);
      else what(task);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      toast("bad", error);
    }
  };
  return opener(text, open, props);
}

/**
 * @param {Remedy} remedy
 * @returns {Child} Nothing, unless it is a command on a task that the page has.
 */
export function remedyButton(remedy) {
  if (!("task" in remedy) || !remedy.task) return null;
  const { task: id, action } = remedy;
  /** @type {(text: string, what: Parameters<typeof commandButtonFor>[2]) => Child} */
  const button = (text, what) => commandButtonFor(id, text, what, { class: "inline" });
  if (remedy.action === "reject") return button(`Send back task ${id}`, (task) => openSendBack(task));
  if (remedy.action === "comment") return h("a", { href: href(`tasks/${id}`) }, `a comment on task ${id}`);
  if (remedy.action === "add_like" && (remedy.profile || remedy.base)) return null;
  if (remedy.action === "drop_prerequisites") {
    const { prerequisites } = remedy;
    /** @type {Command} */
    const drop = {
      label: "Free",
      submit: "Go on without them",
      fields: () => h("p", null, "It will no longer come after ", taskLinks(prerequisites), "."),
      act: (_, task) => edit(task, { no_after: prerequisites }, "goes on without its cancelled prerequisites"),
    };
    return button("Dropping that prerequisite", (task) => openCommand(drop, task));
  }
  const name = /** @type {keyof typeof COMMANDS} */ (action);
  return Object.hasOwn(COMMANDS, name) && button(`${COMMANDS[name].label} task ${id}`, name);
}

/** The last copy that was made. Its link takes the button's place, so that a second press makes no second copy. */
let copied = { of: 0, id: 0 };
addEventListener("hashchange", () => (copied = { of: 0, id: 0 }));

/** @param {TaskDetail} task */
function againButton(task) {
  if (copied.of === task.id) return h("a.button", { href: href(`tasks/${copied.id}`) }, `Open the copy, #${copied.id}`);
  return taskButton(task, "Run again", async () => {
    copied = { of: task.id, id: (await publishCopy(task)).id };
    return `Task ${copied.id} is published, as a copy.`;
  });
}

/** @param {TaskDetail} task */
export function steeringButtons(task) {
  /** @param {Action} action */
  const may = (action) => task.actions.includes(action);
  return [
    task.runs.some((run) => run.branch) && h("a.button", { href: href(`review/${task.id}`) }, "Changes"),
    task.finished_at && againButton(task),
    may("land") && task.state === "done" && commandButton("land", task),
    may("archive") && !task.archived && taskButton(task, "Archive", () => steer(task, "archive", "is archived")),
    may("reclaim") && commandButton("reclaim", task),
    // A blocked task has this beside its reason.
    may("retry") && !may("unblock") && taskButton(task, "Retry", () => COMMANDS.retry.act({}, task)),
    may("reassign") && commandButton("reassign", task),
    may("edit") && opener("Edit…", () => openEditTask(task)),
    may("block") && !may("unblock") && commandButton("block", task),
    may("complete") && commandButton("complete", task),
    may("cancel") && commandButton("cancel", task),
  ];
}

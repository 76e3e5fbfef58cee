// The operator's commands on a task. The board says which are allowed, in the task's `actions`.

import { write } from "./api.js";
import { openForm } from "./dialog.js";
import { h } from "./dom.js";
import { actionButton, checkbox, field, options } from "./forms.js";
import { profileNames } from "./readings.js";
import { openEditTask } from "./task-form.js";

/** @import { Action, Task, TaskDetail } from "../types.js" */

/**
 * @param {Task} task
 * @param {string} verb
 * @param {string} outcome
 * @param {object} [fields]
 */
export async function steer(task, verb, outcome, fields) {
  await write(`/tasks/${task.id}/${verb}`, fields);
  return `Task ${task.id} ${outcome}.`;
}

/**
 * @param {Task} task
 * @param {string} label The command's name.
 * @param {string} outcome
 * @param {import("./dom.js").Props} [props]
 */
export function steerButton(task, label, outcome, props) {
  return actionButton(`${label} ${task.id}`, label, () => steer(task, label.toLowerCase(), outcome), props);
}

/**
 * @param {string} label
 * @param {() => void} onclick
 */
const opener = (label, onclick) =>
  h("button", { key: label, type: "button", onclick, "aria-haspopup": "dialog" }, label);

/** @param {string} text */
const explanation = (text) => h("p.muted", null, text);

/** @param {Task} task */
export function cancelButton(task) {
  // Forcing is for the worker that the operator was warned of, not for one that started since.
  const force = task.state === "running";
  return opener("Cancel…", () =>
    openForm(
      { title: `Cancel task ${task.id}`, submit: "Cancel the task", danger: true },
      ({ cascade }) => steer(task, "cancel", "is cancelled", { force, cascade: Boolean(cascade) }),
      () => [
        h("p", { dir: "auto" }, task.title),
        explanation(`${force ? "Its worker will be stopped. " : ""}This cannot be undone.`),
        checkbox("cascade", "Also cancel every task that comes after it"),
      ],
    ),
  );
}

/** @param {Task} task */
export function reclaimButton(task) {
  return opener("Reclaim…", () =>
    openForm(
      { title: `Reclaim task ${task.id}`, submit: "Reclaim" },
      () => steer(task, "reclaim", "is reclaimed"),
      () => explanation("Its worker will be stopped and the task made ready again, with no failure counted."),
    ),
  );
}

/** @param {Task} task */
function reassignButton(task) {
  const others = () => profileNames().filter((name) => name !== task.profile);
  return opener("Reassign…", () =>
    openForm(
      { title: `Reassign task ${task.id}`, submit: "Reassign" },
      ({ profile }) => steer(task, "reassign", `is moved to ${profile}`, { profile }),
      () => [
        field("Profile", h("select", { name: "profile", required: true }, options(others(), "Choose one"))),
        explanation("Any worker that is on it will be stopped, and its attempts start afresh."),
      ],
    ),
  );
}

/** @param {Task} task */
function blockButton(task) {
  return opener("Block…", () =>
    openForm(
      { title: `Block task ${task.id}`, submit: "Block" },
      ({ reason }) => steer(task, "block", "is blocked", { reason }),
      () => [
        field("Reason", h("input", { name: "reason", required: true, autocomplete: "off" })),
        explanation("It is set aside until you unblock it. Any worker that is on it will be stopped."),
      ],
    ),
  );
}

/** @param {Task} task */
function completeButton(task) {
  return opener("Complete…", () =>
    openForm(
      { title: `Complete task ${task.id} by hand`, submit: "Complete" },
      ({ summary }) => steer(task, "complete", "is done", { summary }),
      () => field("Summary", h("textarea", { name: "summary", rows: 3, required: true }), "later tasks read this"),
    ),
  );
}

/** @param {TaskDetail} task */
export function steeringButtons(task) {
  /** @param {Action} action */
  const may = (action) => task.actions.includes(action);
  const again = async () => {
    const copy = /** @type {Task} */ (await write("/tasks", { like: task.id }));
    return `Task ${copy.id} is published, as a copy.`;
  };
  return [
    task.finished_at && actionButton(`again ${task.id}`, "Run again", again),
    may("archive") && !task.archived && steerButton(task, "Archive", "is archived"),
    may("reclaim") && reclaimButton(task),
    // A blocked task has this beside its reason.
    may("retry") && !may("unblock") && steerButton(task, "Retry", "will be tried again now"),
    may("reassign") && reassignButton(task),
    may("edit") && opener("Edit…", () => openEditTask(task)),
    may("block") && !may("unblock") && blockButton(task),
    may("complete") && completeButton(task),
    may("cancel") && cancelButton(task),
  ];
}

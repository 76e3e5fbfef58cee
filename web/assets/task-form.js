// The forms that publish a task and edit one.

import { request, write } from "./api.js";
import { explanation, openForm, openTaskForm } from "./dialog.js";
import { h } from "./dom.js";
import { checkbox, field, options } from "./forms.js";
import { profileNames } from "./readings.js";

/** @import { Task, TaskDetail, Why } from "../types.js" */

/** @param {string} text */
const list = (text) => text.split(",").flatMap((word) => word.trim() || []);

/** How each field's text is sent. @type {Record<string, (text: string) => unknown>} */
const PARSERS = {
  labels: list,
  needs: list,
  after: (text) => text.split(/[\s,#]+/).filter(Boolean),
  priority: Number,
  // The browser reads it in its own zone.
  at: (text) => new Date(text).toISOString(),
  attempts: Number,
  hold: Boolean,
  own: Boolean,
};

/**
 * Only what differs is sent, so that an edit does not undo what somebody else changed meanwhile.
 * @param {Record<string, string>} values
 * @param {Record<string, string>} before
 */
function changes(values, before) {
  const changed = Object.entries(values).filter(([name, text]) => text !== (before[name] ?? ""));
  return Object.fromEntries(changed.map(([name, text]) => [name, PARSERS[name]?.(text) ?? text]));
}

/**
 * @param {string} name
 * @param {import("./dom.js").Props} [props]
 */
const input = (name, props) => h("input", { name, autocomplete: "off", ...props });

const HOW_TO_MAKE_A_WORKER =
  "Give it a command, or make a worker: `drover init --agent claude` sets up a coding agent, and a file in the home's `profiles/` with a `command` makes any script one.";

/** @param {Task} task */
async function whyNobodyTakes(task) {
  const why = /** @type {Why | undefined} */ (await request(`/tasks/${task.id}/why`).catch(() => undefined));
  const cause = why?.reasons.find(({ code }) => code === "unroutable" || code === "profile_missing");
  return (
    cause && `${cause.message}. ${hasOnlyShell() ? HOW_TO_MAKE_A_WORKER : "Reassign it to a profile on its page."}`
  );
}

const hasOnlyShell = () => profileNames().every((name) => name === "shell");

export function openNewTask() {
  /** @type {import("./forms.js").Act} */
  const publish = async ({ wait, ...values }) => {
    const delay = wait.trim() && !values.at && { at: `+${wait.trim().replace(/^\+/, "")}` };
    const task = /** @type {Task} */ (await write("/tasks", { ...changes(values, {}), ...delay }, { once: "" }));
    const obstacle = await whyNobodyTakes(task);
    return obstacle
      ? { tone: "warn", text: `Task ${task.id} is published, but nothing can take it: ${obstacle}` }
      : `Task ${task.id} is published.`;
  };
  openForm({ title: "New task", submit: "Publish" }, publish, () => [
    field("Title", input("title")),
    field("Body", h("textarea", { name: "body", rows: 3 }), "what the worker is told"),
    field("Command", input("command", { class: "mono", spellcheck: "false" }), "for sh -c, if it is a plain job"),
    hasOnlyShell() &&
      explanation(
        `This home has no worker yet, so nothing can take a task that has only words. ${HOW_TO_MAKE_A_WORKER}`,
      ),
    h(
      "div.pair",
      null,
      field("Profile", h("select", { name: "profile" }, options(profileNames(), "Automatic"))),
      field("Labels", input("labels", { placeholder: "docs, urgent" })),
    ),
    h(
      "details",
      null,
      h("summary", null, "More options"),
      h(
        "div.pair",
        null,
        field("After", input("after", { placeholder: "12, 14" }), "task ids"),
        field("Priority", input("priority", { type: "number", placeholder: "0" }), "higher goes first"),
        field("Start at", input("at", { type: "datetime-local" }), "in your time"),
        field("Or start in", input("wait", { placeholder: "2h" })),
        field("Timeout", input("timeout", { placeholder: "30m" })),
        field("Attempts", input("attempts", { type: "number", min: 1 })),
        field("Needs", input("needs"), "capabilities"),
        field("Folder", input("dir", { class: "mono" })),
        field("Verify", input("verify", { class: "mono" }), "a command"),
      ),
      checkbox("own", "Let me review the result"),
      checkbox("hold", "Hold it until I unblock it"),
    ),
  ]);
}

/** @param {TaskDetail} task */
export function openEditTask(task) {
  const before = {
    title: task.title,
    // A textarea turns every line ending into a line feed, which is not an edit.
    body: (task.body ?? "").replace(/\r\n?/g, "\n"),
    labels: task.labels.join(", "),
    priority: String(task.priority),
  };
  /** @type {Parameters<typeof openTaskForm>[2]} */
  const save = async (values, seen) => {
    const changed = changes(values, before);
    if (Object.keys(changed).length === 0) return "Nothing was changed.";
    await write(`/tasks/${task.id}`, changed, { method: "PATCH", seen: [seen] });
    return `Task ${task.id} is edited.`;
  };
  openTaskForm(task, { title: `Edit task ${task.id}`, submit: "Save" }, save, () => [
    field("Title", input("title", { value: before.title, required: true })),
    field("Body", h("textarea", { name: "body", rows: 6, value: before.body })),
    h(
      "div.pair",
      null,
      field("Labels", input("labels", { value: before.labels })),
      field("Priority", input("priority", { type: "number", value: before.priority })),
    ),
  ]);
}

// One decision about many tasks.

import { Failure, write } from "./api.js";
import { closeDialog, explanation, openDialog, openForm } from "./dialog.js";
import { h } from "./dom.js";
import { capital, count } from "./format.js";
import { checkbox, field, opener, options } from "./forms.js";
import { hasLineNotes } from "./line-comments.js";
import { pending, taskLinks } from "./parts.js";
import { profileNames } from "./readings.js";
import { redraw } from "./redraw.js";
import { advice } from "./remedies.js";
import { href } from "./route.js";
import { read } from "./store.js";

/** @import { Child } from "./dom.js" */
/** @import { Decided, Task } from "../types.js" */
/** A task with no revision is decided about as it is then. @typedef {{id: number, revision?: number}} Chosen */

/** Their revisions have to fit in a header. */
const MOST_SELECTED = 1000;

/** @type {Record<string, {label: string, past: string, fields?: () => Child}>} */
const DECISIONS = {
  retry: { label: "Retry", past: "retried" },
  unblock: {
    label: "Unblock",
    past: "unblocked",
    fields: () => field("Note", h("textarea", { name: "text", rows: 2 }), "for their next runs, if you like"),
  },
  block: {
    label: "Block",
    past: "blocked",
    fields: () => field("Reason", h("input", { name: "text", required: true, autocomplete: "off" })),
  },
  reassign: {
    label: "Reassign",
    past: "reassigned",
    fields: () =>
      field("Profile", h("select", { name: "profile", required: true }, options(profileNames(), "Choose one"))),
  },
  close: {
    label: "Approve",
    past: "approved",
    fields: () => explanation("Their changes are not shown here. Each whose profile lands its work will be merged."),
  },
  archive: { label: "Archive", past: "archived" },
  cancel: {
    label: "Cancel",
    past: "cancelled",
    fields: () => explanation("Any worker that is on one will be stopped. This cannot be undone."),
  },
};

/**
 * @param {Chosen[]} tasks
 * @param {object} fields
 * @param {boolean} bound
 */
async function decide(tasks, fields, bound) {
  const seen = tasks.flatMap(({ id, revision }) => (bound && revision !== undefined ? { id, revision } : []));
  return /** @type {Decided} */ (await write("/decisions", { tasks: tasks.map(({ id }) => id), ...fields }, { seen }));
}

/**
 * What a decision would do.
 * @param {Chosen[]} tasks
 * @param {object} fields
 * @param {boolean} bound Those that have changed are passed over.
 * @returns {import("./store.js").Reading<Decided>}
 */
export function previewDecision(tasks, fields, bound) {
  const load = () => decide(tasks, { ...fields, dry_run: true }, bound);
  return read(`what ${JSON.stringify(fields)} would do to ${tasks.map(({ id }) => id)}`, { load, task: 0 });
}

/**
 * Refuses a cascade that would now reach a task which its preview does not show.
 * @param {Parameters<typeof previewDecision>} preview
 */
export async function requireAsPreviewed(...[tasks, fields, bound]) {
  const shown = new Set(previewDecision(tasks, fields, bound).data?.tasks);
  const now = await decide(tasks, { ...fields, dry_run: true }, bound);
  if (now.tasks.every((id) => shown.has(id))) return;
  throw new Failure(
    409,
    "task_changed",
    "more tasks would be cancelled than were listed, so none was; look at the list again",
  );
}

/**
 * @param {string} action
 * @param {Chosen[]} tasks
 * @param {{state?: string[], done?: () => void}} [choices]
 */
export function openDecision(action, tasks, { state, done } = {}) {
  const { label, past, fields } = DECISIONS[action];
  const commented = action === "close" ? tasks.map(({ id }) => id).filter(hasLineNotes) : [];
  if (commented.length > 0) {
    const links = commented.map((id) =>
      h("a.button", { href: href(`review/${id}`), onclick: closeDialog }, `Review #${id}`),
    );
    return openDialog("You have comments that are not sent", () => [
      explanation("Send these back, or approve them one by one, so that the comments on their lines are not lost."),
      h("div.buttons", null, links),
    ]);
  }
  const given = { action, state, force: true };
  const widest = { ...given, text: "to see", cascade: true };
  /** @type {import("./forms.js").Act} */
  const act = async ({ cascade, ...values }) => {
    if (cascade) await requireAsPreviewed(tasks, widest, true);
    const decided = await decide(tasks, { ...given, ...values, cascade: Boolean(cascade) }, true);
    const passed = decided.passed_over.flatMap((group) => group.tasks);
    done?.();
    const text = `${capital(past)} ${count(decided.tasks.length, "task")}.`;
    if (passed.length === 0) return text;
    const named = passed.slice(0, 10).map((id) => `task ${id}`);
    return {
      tone: "warn",
      text: `${text} Passed over ${passed.length}: ${named.join(", ")}${passed[10] ? ", …" : "."}`,
    };
  };
  const forecast = () => {
    // Which tasks fit a reassignment depends on the profile, which is yet to be chosen.
    if (action === "reassign") return h("p", null, "For ", taskLinks(tasks.map(({ id }) => id)), ".");
    const preview = previewDecision(tasks, widest, true);
    if (!preview.data) return pending(preview);
    const chosen = new Set(tasks.map(({ id }) => id));
    const [own, later] = [true, false].map((is) => preview.data?.tasks.filter((id) => chosen.has(id) === is) ?? []);
    return [
      h("p", null, `${count(own.length, "task")} will be ${past}`, own.length > 0 && [": ", taskLinks(own)], "."),
      preview.data.passed_over.map(({ tasks, reason }) =>
        h("p.muted", null, "Passed over: ", taskLinks(tasks), ". ", advice(capital(reason.split(";")[0]), []), "."),
      ),
      later.length > 0 && [
        h("p.caution", null, `${count(later.length, "task")} cannot start without them: `, taskLinks(later), "."),
        checkbox("cascade", "Also cancel every task that comes after them", { "data-fresh": true }),
      ],
    ];
  };
  const words = {
    title: `${label} ${count(tasks.length, "task")}`,
    submit: `${label} them`,
    danger: action === "cancel",
  };
  openForm(words, act, () => [fields?.(), forecast()]);
}

/** Each as it was when it was ticked. It lasts through pages and filters. @type {Map<number, Chosen>} */
const selected = new Map();

export const clearSelection = () => selected.clear();

/**
 * @param {string} label
 * @param {Task[]} tasks
 */
export function tickBox(label, tasks) {
  const ticked = tasks.length > 0 && tasks.every(({ id }) => selected.has(id));
  const onclick = () => {
    for (const { id, revision } of tasks) {
      if (ticked) selected.delete(id);
      else if (selected.size < MOST_SELECTED) selected.set(id, { id, revision });
    }
    redraw();
  };
  const updated = (/** @type {HTMLElement} */ box) => Reflect.set(box, "checked", ticked);
  return h("input", { type: "checkbox", "aria-label": label, onclick, updated });
}

/** @param {Task[]} tasks Those on the page. */
export function selectionBar(tasks) {
  const none = selected.size === 0;
  const buttons = Object.entries(DECISIONS).map(([action, { label }]) =>
    opener(`${label}…`, () => openDecision(action, [...selected.values()], { done: clearSelection }), {
      disabled: none,
    }),
  );
  const clear = () => {
    clearSelection();
    redraw();
  };
  const size =
    selected.size === MOST_SELECTED ? `${MOST_SELECTED} selected, which is the most` : `${selected.size} selected`;
  return h(
    "header.selection",
    { role: "group", "aria-label": "Selected tasks" },
    h("label.check", null, tickBox("Select all on this page", tasks), none ? "Select all on this page" : size),
    h("div.buttons", null, buttons, h("button.bare", { onclick: clear, disabled: none }, "Clear")),
  );
}

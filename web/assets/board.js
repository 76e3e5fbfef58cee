// The board: the newest tasks of each state in columns, or one state's tasks a page at a time.

import { withQuery } from "./api.js";
import { selectionBar, tickBox } from "./bulk.js";
import { h } from "./dom.js";
import { choiceFilter, flagFilter, isOn, textFilter } from "./filters.js";
import { capital, clip, count, gist, number } from "./format.js";

import {
  dot,
  empty,
  leftOut,
  meta,
  pending,
  problem,
  segments,
  STATE_TONES,
  stateBadge,
  STATES,
  table,
  taskLink,
  when,
} from "./parts.js";
import { profileNames, readStatus } from "./readings.js";
import { href, hrefWith, route } from "./route.js";
import { outcome, took } from "./runs.js";
import { read } from "./store.js";

/** @import { TaskState, Task, TaskPage } from "../types.js" */

const COLUMN = 20;
/** On a narrow screen the columns are stacked, and board.css shows this many cards of each. */
const STACKED_COLUMN = 5;
const PAGE = 50;

/** @type {Record<TaskState, string>} */
const WHEN_EMPTY = {
  waiting: "No task waits for another, or for its time.",
  ready: "No task waits for a seat.",
  running: "No worker is at work.",
  blocked: "No task needs a decision.",
  review: "No result waits for review.",
  landing: "No task is in a merge queue or a pull request.",
  done: "No task is done yet.",
  cancelled: "No task is cancelled.",
};

function filters() {
  const { search, profile, label, schedule } = route().query;
  return {
    search: search?.trim(),
    profile,
    label: label?.trim(),
    schedule,
    archived: isOn("archived") ? "true" : undefined,
  };
}

const isFiltered = () => Object.values(filters()).some(Boolean);

export function board() {
  const { state, view } = route().query;
  const asList = Boolean(state) || view === "list";
  return [h("h1.unseen", null, "Board"), toolbar(asList), asList ? list(state) : columns()];
}

/** @param {boolean} asList */
function toolbar(asList) {
  const { query } = route();
  return h(
    "div.toolbar",
    { role: "search" },
    textFilter("search", "Search tasks"),
    choiceFilter("state", [...STATES, "failed"], "Every state"),
    choiceFilter("profile", profileNames(), "Every profile"),
    textFilter("label", "Label"),
    flagFilter("archived", "With archived"),
    query.schedule && h("span.label", null, `schedule ${query.schedule}`),
    (isFiltered() || query.state) && h("a", { href: href("board", { view: query.view }) }, "Clear filters"),
    segments("Form of the board", [
      { text: "Columns", href: hrefWith({ view: null, state: null, before: null }), chosen: !asList },
      { text: "List, to select", href: hrefWith({ view: "list" }), chosen: asList },
    ]),
  );
}

function columns() {
  const totals = isFiltered() ? undefined : readStatus().data?.tasks;
  // Cancelled tasks are clutter, unless one of them is what is being looked for.
  const pages = STATES.filter((state) => state !== "cancelled" || isFiltered()).map((state) => {
    /** @type {import("./store.js").Reading<TaskPage>} */
    const reading = read(withQuery("/tasks", { ...filters(), state, limit: COLUMN }), { slot: `column ${state}` });
    return { state, reading };
  });
  const refused = pages.find(({ reading }) => reading.error && !reading.data);
  if (refused) return h("div.panel", null, pending(refused.reading));
  if (pages.every(({ reading }) => reading.data?.tasks.length === 0)) return h("div.panel", null, nothing());
  const shown = pages.filter(({ state, reading }) => state !== "cancelled" || reading.data?.tasks.length);
  return h(
    "div.columns",
    null,
    shown.map(({ state, reading }) => column(state, reading.data, totals?.[state])),
  );
}

function nothing() {
  return isFiltered() || route().query.state
    ? empty("No task matches", "Try fewer words, or clear the filters.")
    : empty("The board is empty", "Publish a task with New task, or with `drover add -- echo hello`.");
}

/**
 * @param {TaskState} state
 * @param {TaskPage | undefined} page
 * @param {number | undefined} total
 */
function column(state, page, total) {
  const size = total === undefined ? page && `${page.tasks.length}${page.next ? "+" : ""}` : number(total);
  return h(
    "section.column",
    { key: state, "aria-label": capital(state) },
    h("h2", null, dot(STATE_TONES[state]), capital(state), " ", h("span.count", null, size)),
    page ? page.tasks.map(card) : pending({}),
    page?.tasks.length === 0 && h("p.vacant", null, isFiltered() ? "None match." : WHEN_EMPTY[state]),
    page &&
      page.tasks.length > STACKED_COLUMN &&
      h(
        "a.more",
        { href: hrefWith({ state }), class: !page.next && "if-stacked" },
        total ? `See all ${number(total)}` : "See all",
      ),
  );
}

/**
 * What is most worth knowing of a task in its present state.
 * @param {Task} task
 */
function remark(task) {
  const run = task.state === "running" && readStatus().data?.runs.find((open) => open.task === task.id);
  if (run)
    return run.state === "working" ? clip(run.note ?? `Working for ${took(run)}`, 120) : capital(outcome(run)[1]);
  const reason = task.blocked_reason ?? task.cancelled_reason;
  if (reason) return clip(gist(reason), 120);
  if (task.retry_at) return [`${count(task.failures, "failure")}, retry `, when(task.retry_at)];
  if (task.state !== "waiting") return null;
  const { waits_for, awaits_plan, not_before } = task;
  if (awaits_plan) return `Once the plan of #${awaits_plan} is approved`;
  if (waits_for.length === 0) return not_before && ["Starts ", when(not_before)];
  const first = waits_for.slice(0, 3).map((id) => `#${id}`);
  return `After ${first.join(", ")}${waits_for.length > 3 ? ` and ${number(waits_for.length - 3)} more` : ""}`;
}

/** @param {Task} task */
function labels(task) {
  const priority = task.priority !== 0 && h("span.label", null, `priority ${task.priority}`);
  const named = task.labels.slice(0, 4).map((label) => h("span.label", null, label));
  return (priority || named.length > 0) && h("div.labels", null, priority, named, leftOut(task.labels.length - 4));
}

/** @param {Task} task */
function card(task) {
  const said = remark(task);
  return h(
    "a.card",
    { key: task.id, id: `card-${task.id}`, href: href(`tasks/${task.id}`), "data-stop": true },
    h("h3", { dir: "auto" }, task.title),
    said && h("p.remark", null, said),
    labels(task),
    meta(`#${task.id}`, task.profile ?? task.worker, when(task.finished_at ?? task.created_at)),
  );
}

/** @param {string | undefined} state */
function list(state) {
  const { before } = route().query;
  /** @type {import("./store.js").Reading<TaskPage>} */
  const reading = read(withQuery("/tasks", { ...filters(), state, before, limit: PAGE }), { slot: "list" });
  if (!reading.data) return h("div.panel", null, pending(reading));
  const { tasks, next } = reading.data;
  const rows = tasks.map((task) => ({
    key: task.id,
    cells: [
      h(
        "div.ticked",
        null,
        tickBox(`Select task ${task.id}`, [task]),
        h("div", null, taskLink(task.id, task.title, { "data-stop": true }), h("p.remark", null, remark(task))),
      ),
      stateBadge(task.state),
      task.profile ?? task.worker,
      labels(task),
      when(task.created_at),
    ],
  }));
  const newest = before && h("a.button", { href: hrefWith({ before: null }) }, "Newest");
  const older = next && h("a.button", { href: hrefWith({ before: next }), "data-to-top": true }, "Older");
  return h(
    "div.panel.task-list",
    null,
    selectionBar(tasks),
    rows.length ? table("Tasks", ["Task", "State", "Profile", "Labels", "Published"], rows) : nothing(),
    problem(reading),
    (newest || older) && h("footer", null, newest, older),
  );
}

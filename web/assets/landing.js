// The merge queues: what waits in each, what is being checked, what was sent back and why, and what has landed.
// Also the open pull requests.

import { h } from "./dom.js";
import { capital, number, shortCommit } from "./format.js";
import {
  badge,
  empty,
  fold,
  forgeLink,
  leftOut,
  meta,
  panel,
  pending,
  problem,
  prose,
  stateBadge,
  taskLink,
  when,
} from "./parts.js";
import { readRecentEvents, readTask, readWhy } from "./readings.js";
import { reasonList } from "./reasons.js";
import { href } from "./route.js";
import { FINDINGS, judgementView } from "./runs.js";
import { read } from "./store.js";

/** @import { Finding, MergeQueue, TaskPage, TitledEvent } from "../types.js" */

export function landing() {
  /** @type {import("./store.js").Reading<MergeQueue[]>} */
  const reading = read("/landings");
  const none = empty("No task is in a merge queue", "A profile with `land` puts each approved result in one.");
  const queues = reading.data?.length
    ? reading.data.map(queuePanel)
    : h("div.panel", null, reading.data ? none : pending(reading));
  return [
    h(
      "header.task-head",
      null,
      h("h1", null, "Landing"),
      h("a.button", { href: href("landing/log") }, "The checks' log"),
    ),
    h(
      "div.split",
      null,
      h("div.stack", null, queues, pullRequestPanel(reading.data ?? []), sentBackPanel()),
      h("div.stack", null, landedPanel()),
    ),
  ];
}

/** @param {MergeQueue[]} queues */
function pullRequestPanel(queues) {
  /** @type {import("./store.js").Reading<TaskPage>} */
  const reading = read("/tasks?state=landing&limit=200");
  const isQueued = (/** @type {number} */ id) => queues.some(({ tasks }) => tasks.includes(id));
  const tasks = reading.data?.tasks.filter(({ id, pull_request }) => pull_request && !isQueued(id)) ?? [];
  const [shown, more] = fold("pull requests", tasks.length, 20);
  const rows = tasks
    .slice(0, shown)
    .map(({ id, title, pull_request }) => h("div.line", { key: id }, taskLink(id, title), forgeLink(pull_request)));
  const tools = h("a", { href: href("board?state=landing") }, "All landing tasks");
  return tasks.length > 0 && panel("Pull requests", { tools }, h("div.rows", null, rows, more));
}

/** @param {MergeQueue} queue */
function queuePanel({ target, remote, repository, length, tasks, checking, stalled, detail }) {
  /** @type {import("./store.js").Reading<TaskPage>} */
  const titles = read("/tasks?state=landing&limit=200");
  const name = `${remote ? `${remote}/` : ""}${target} of ${repository ?? "an unknown repository"}`;
  const [shown, more] = fold(`queue ${name}`, tasks.length, 20);
  const rows = tasks.slice(0, shown).map((id, place) => {
    const title = titles.data?.tasks.find((task) => task.id === id)?.title;
    const standing = checking?.includes(id) ? badge("busy", "being checked") : badge("quiet", "waiting");
    return h(
      "div.line",
      { key: id },
      h("span.muted", null, `${place + 1}.`),
      taskLink(id, title, { "data-stop": true }),
      standing,
    );
  });
  const causes = readWhy().data?.reasons.filter(({ code, message }) => code === stalled && message.includes(target));
  const stall = causes?.length
    ? reasonList(causes)
    : h("div.item.problem", null, prose(`stall ${name}`, capital(detail ?? "")));
  const tools = stalled
    ? badge("bad", "stalled")
    : checking?.length === 0 && badge("busy", `checking ${target} itself`);
  return panel(
    name,
    { count: length, tools },
    stalled && stall,
    h("div.rows", null, rows, more || leftOut(length - tasks.length)),
  );
}

/**
 * @param {string} title
 * @param {string} kind
 * @param {number} atFirst
 * @param {(event: TitledEvent) => import("./dom.js").Child} view
 */
function historyPanel(title, kind, atFirst, view) {
  const reading = readRecentEvents(kind, "7d");
  if (!reading.data) return panel(title, {}, pending(reading));
  const { events, truncated } = reading.data;
  const [shown, more] = fold(title, events.length, atFirst);
  const tools = h("span.muted", null, truncated ? `The latest ${number(events.length)}` : "In the last 7 days");
  const rows = events.length
    ? h("div.rows", null, events.slice(0, shown).map(view), more)
    : h("p.empty", null, "Nothing.");
  return panel(title, { tools }, rows, problem(reading));
}

const sentBackPanel = () =>
  historyPanel("Sent back", "sent_back", 8, ({ seq, at, actor, task: id, title, data }) => {
    const task = id ? readTask(id).data : undefined;
    const judgement = task?.runs
      .find((run) => run.id === data.result)
      ?.judgements.findLast((it) => it.finding === data.finding);
    const excerpt = [
      h("header", null, badge(...FINDINGS[/** @type {Finding} */ (data.finding)]), h("b", null, actor), when(at)),
      prose(`sent back ${seq}`, String(data.reason), 600),
    ];
    return h(
      "article.entry",
      { key: seq },
      h("div.line", null, id && taskLink(id, title ?? undefined), task && stateBadge(task.state)),
      judgement ? judgementView(judgement) : h("div.entry", null, excerpt),
    );
  });

const landedPanel = () =>
  historyPanel("Landed", "landed", 15, ({ seq, at, task, title, data }) =>
    h(
      "div",
      { key: seq },
      task && taskLink(task, title ?? undefined),
      meta(when(at), `on ${data.target}`, h("a", { href: href(`review/${task}`) }, shortCommit(String(data.commit)))),
    ),
  );

// One task: why it is where it is, what it needs, and all that has happened to it.

import { steadyCards } from "./cards.js";
import { matters } from "./decision.js";
import { runDenialsPanel } from "./denials.js";
import { h } from "./dom.js";
import { bytes, capital, clip, commandLine, shortCommit, spend } from "./format.js";
import { graphPanel } from "./graph.js";
import { badge, fold, forgeLink, meta, panel, pending, prose, segments, stateBadge, when } from "./parts.js";
import { readStatus, readTask, readTaskWhy } from "./readings.js";
import { reasonList } from "./reasons.js";
import { href, hrefWith, route } from "./route.js";
import { chosenRun, outputPanel } from "./run-output.js";
import { artifactLinks, leaseLeft, outcome, took } from "./runs.js";
import { adoptButton, steeringButtons } from "./steering.js";
import { read } from "./store.js";
import { threadPanel } from "./thread.js";

/** @import { Child } from "./dom.js" */
/** @import { Run, TaskDetail } from "../types.js" */

/** @param {number} id */
export function taskPage(id) {
  const reading = readTask(id);
  const task = reading.data;
  const crumbs = h(
    "nav.crumbs",
    { "aria-label": "Breadcrumb" },
    h("a", { href: href("board") }, "Board"),
    ` / task ${id}`,
  );
  if (!task) return [crumbs, h("div.panel", null, pending(reading))];

  const chosen = chosenRun(task);
  const all = matters(task);
  // Where there are several, each says whose it is.
  const cards = all.map((matter) => ({ ...matter, header: () => all.length > 1 && h("b", null, matter.from) }));
  const needed = steadyCards(`task ${id}`, cards);
  const withArtifacts = task.runs.filter((run) => run.artifacts.length > 0);
  const [shown, earlier] = fold(`artifacts ${id}`, withArtifacts.length, 20, "Show those of earlier runs");
  const artifacts = artifactLinks(withArtifacts.slice(-shown));
  const result = task.state === "done" && task.summary;
  return [
    crumbs,
    h(
      "header.task-head",
      null,
      h(
        "div.line",
        null,
        h("h1", { dir: "auto" }, task.title),
        stateBadge(task.state),
        task.archived && badge("quiet", "archived"),
      ),
      h("div.buttons", { role: "group", "aria-label": "Actions" }, steeringButtons(task)),
    ),
    h(
      "div.split.task",
      null,
      h(
        "div.stack",
        null,
        needed && panel("Needs a decision", {}, needed),
        result && panel("Result", {}, h("div.item", null, prose(`summary ${id}`, result, 500))),
        briefPanel(task),
        outputPanel(task, chosen),
        graphPanel(id),
        threadPanel(task),
      ),
      h(
        "div.stack",
        null,
        whyPanel(id),
        runDenialsPanel(chosen),
        task.runs.length > 0 && runsPanel(task, chosen),
        artifacts && panel("Artifacts", {}, h("div.item", null, artifacts, earlier)),
        detailsPanel(task),
      ),
    ),
  ];
}

/** @param {number} id */
function whyPanel(id) {
  const why = readTaskWhy(id);
  return panel("Why", {}, why.data ? reasonList(why.data.reasons) : pending(why));
}

/** @param {TaskDetail} task */
function briefPanel(task) {
  const full = route().query.brief === "full";
  const tools = segments("Form of the brief", [
    { text: "As written", href: hrefWith({ brief: null }), chosen: !full },
    { text: "As the worker reads it", href: hrefWith({ brief: "full" }), chosen: full },
  ]);
  if (full) {
    /** @type {import("./store.js").Reading<{brief: string}>} */
    const reading = read(`/tasks/${task.id}/brief`, { task: task.id });
    const brief = reading.data && h("div.item.mono", null, prose(`brief ${task.id}`, reading.data.brief, 16_000));
    return panel("Brief", { tools }, brief ?? pending(reading));
  }
  const command = task.command && h("div.command.mono", null, prose(`command ${task.id}`, commandLine(task.command)));
  const body = task.body && prose(`body ${task.id}`, task.body);
  return panel(
    "Brief",
    { tools },
    h("div.item", null, body, command, !body && !command && h("p.muted", null, "It has only its title.")),
  );
}

/**
 * @param {TaskDetail} task
 * @param {Run | undefined} chosen
 */
function runsPanel(task, chosen) {
  const [shown, more] = fold(`runs ${task.id}`, task.runs.length, 8, "Show earlier runs");
  // Output renews a lease with no event, so the status has a fresher copy of an open run.
  const open = readStatus().data?.runs ?? [];
  const runs = task.runs.slice(-shown).map((run) => (!run.ended_at && open.find(({ id }) => id === run.id)) || run);
  const views = runs.reverse().map((run) => runView(run, run.id === chosen?.id));
  return panel("Runs", { count: task.runs.length }, h("div.rows", null, views, more));
}

/**
 * @param {Run} run
 * @param {boolean} chosen Its log is the one shown.
 */
function runView(run, chosen) {
  const said = run.detail ? capital(run.detail) : (run.summary ?? run.note);
  const changed = run.changed?.map(({ path, declared }) => (declared ? path : `${path} (undeclared)`)).join("\n");
  /** @type {(label: string, text: string) => Child} */
  const extra = (label, text) =>
    h("details", null, h("summary", null, label), h("div.mono", null, prose(`${label} ${run.id}`, text)));
  const link = h(
    "a.name",
    { href: hrefWith({ run: run.id }), "aria-current": chosen && "true", "data-stop": true },
    `Run ${run.id}`,
  );
  return h(
    "div.run",
    { key: run.id, class: chosen && "chosen" },
    h(
      "div.line",
      null,
      link,
      h("span.muted", null, `${run.actor}, ${run.reviews ? `reviewing run ${run.reviews}` : `attempt ${run.attempt}`}`),
      badge(...outcome(run)),
    ),
    said && h("p.heartbeat", { dir: "auto" }, clip(said, 300)),
    meta(
      when(run.started_at),
      `${run.ended_at ? "took" : "for"} ${took(run)}`,
      leaseLeft(run),
      spend(run),
      run.peak_memory && `peak memory ${bytes(run.peak_memory)}`,
      run.branch,
    ),
    run.data !== null && extra("Data", JSON.stringify(run.data, null, 2)),
    changed && extra("Changed files", changed + (run.changed_left_out ? `\nand ${run.changed_left_out} more` : "")),
  );
}

/** @param {TaskDetail} task */
function detailsPanel(task) {
  /** @type {(name: string, value: string) => Child} */
  const filter = (name, value) =>
    h("a", { href: href("board", { [name]: value }), class: name === "label" && "label" }, value);
  /** @param {string | null} text */
  const code = (text) => text && h("code", null, clip(text, 1000));
  // A task in review has this beside its result.
  const adoptable = task.actions.includes("adopt") && task.owner !== "operator" && task.state !== "review";
  /** @type {[string, Child][]} */
  const facts = [
    ["Profile", task.profile && filter("profile", task.profile)],
    ["Owner", task.owner && [task.owner, " ", adoptable && adoptButton(task)]],
    [
      "Labels",
      task.labels.length > 0 &&
        h(
          "div.labels",
          null,
          task.labels.map((label) => filter("label", label)),
        ),
    ],
    ["Schedule", task.schedule && filter("schedule", task.schedule)],
    ["Needs", task.needs.join(", ")],
    ["Priority", task.priority],
    ["Failures", task.failures],
    ["Attempts", task.attempts],
    ["Timeout", task.timeout],
    ["Verify", code(task.verify)],
    ["Folder", code(task.dir)],
    ["Files", code(task.files.join(", "))],
    ["Effects", clip(task.effects.map(({ name, state }) => `${name}: ${state.replaceAll("_", " ")}`).join(", "), 1000)],
    ["Spent", spend(task)],
    ["Published", when(task.created_at)],
    ["Starts", task.not_before && when(task.not_before)],
    ["Issue", forgeLink(task.issue)],
    ["Pull request", forgeLink(task.pull_request)],
    ["Landed", task.landed && [code(shortCommit(task.landed.commit)), ` on ${task.landed.target}`]],
    ["Finished", task.finished_at && when(task.finished_at)],
  ];
  const rows = facts.map(([name, value]) => (value ? [h("dt", null, name), h("dd", null, value)] : null));
  return panel("Details", {}, h("dl", null, rows));
}

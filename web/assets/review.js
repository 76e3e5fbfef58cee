// Reviews, one after another: a task's diff, with its check and the verdicts so far beside it.

import { withQuery } from "./api.js";
import { fileView, rebuildDiff, tally } from "./diff.js";
import { h } from "./dom.js";
import { count, number, shortCommit } from "./format.js";
import { opener } from "./forms.js";
import { lineComments, setLineComment, subjectOf } from "./line-comments.js";
import { badge, empty, fold, meta, panel, pending, prose, segments, stateBadge, taskLink } from "./parts.js";
import { readInbox, readTask } from "./readings.js";
import { redraw } from "./redraw.js";
import { href, hrefWith, route } from "./route.js";
import { checkOutput } from "./run-log.js";
import { artifactLinks, judgementView } from "./runs.js";
import { adoptButton } from "./steering.js";
import { read } from "./store.js";
import { openApprove, openNotes, openSendBack, planList, resultsOf } from "./verdicts.js";

/** @import { FileDiffs, Run, TaskDetail } from "../types.js" */
/** @import { Reading } from "./store.js" */

/** The task as it was when its diff was read. Neither is replaced while it is being read. @type {TaskDetail | undefined} */
let pinned;
/** Those decided here, which the inbox may list for a moment longer. @type {Set<number>} */
const decided = new Set();

addEventListener("hashchange", () => {
  if (route().path !== `review/${pinned?.id}`) pinned = undefined;
});

addEventListener("newest-result", () => {
  pinned = undefined;
  redraw();
});

/** The tasks that wait for the operator's review. */
export function reviewQueue() {
  const ids = readInbox().data?.flatMap((item) => (item.kind === "review" ? item.id : []));
  for (const id of decided) if (!ids?.includes(id)) decided.delete(id);
  return ids?.filter((id) => !decided.has(id));
}

export function firstReview() {
  const [inbox, queue] = [readInbox(), reviewQueue()];
  if (queue?.length) location.replace(href(`review/${queue[0]}`));
  const none = empty(
    "No result waits for your review",
    "Each comes here with its changes, its check and its verdicts.",
  );
  return [
    h("h1.unseen", null, "Review"),
    h("div.panel", null, queue?.length === 0 && !inbox.error ? none : pending(inbox)),
  ];
}

/** @param {number} id */
export function reviewPage(id) {
  const reading = readTask(id);
  const now = reading.data;
  if (!now) return h("div.panel", null, pending(reading));
  if (pinned?.id !== id || pinned.revision === now.revision) pinned = now;
  const task = pinned;
  const { query } = route();
  const results = resultsOf(task).sort((a, b) => a.actor.localeCompare(b.actor));
  const result =
    results.find((run) => String(run.id) === query.run) ??
    resultsOf(task).at(-1) ??
    task.runs.findLast((run) => !run.reviews);
  const lastRound = query.round === "last" && task.rejections > 0;
  const which = lastRound ? { run: result?.id } : task.runs_wanted > 1 ? { run: result?.id, whole: "true" } : {};
  const path = withQuery(`/tasks/${id}/diff/files`, which);
  /** @type {Reading<FileDiffs> | undefined} */
  const diff = result?.branch ? read(path, { slot: `${path} at ${task.revision}`, fixed: true }) : undefined;
  return [
    h("div.review-head", null, heading(task, result, diff), now !== task && changedNotice(now)),
    h(
      "div.split.review",
      null,
      h("div.stack", null, changes(task, results, result, diff, lastRound)),
      h("div.stack", null, sidePanels(task, result, diff?.data)),
    ),
  ];
}

/**
 * @param {TaskDetail} task
 * @param {Run | undefined} result
 * @param {Reading<FileDiffs> | undefined} diff
 */
function heading(task, result, diff) {
  const queue = reviewQueue() ?? [];
  const [previous, next] = [queue.findLast((id) => id < task.id), queue.find((id) => id > task.id)];
  const advance = () => {
    decided.add(task.id);
    location.hash = href(next ? `review/${next}` : "review");
  };
  /** @type {(text: string, key: string, id?: number) => import("./dom.js").Child} */
  const step = (text, key, id) =>
    h("button", { "data-key": key, disabled: !id, onclick: () => (location.hash = href(`review/${id}`)) }, text);
  const commit = diff?.data?.commit ?? result?.commit;
  const isAnothers = task.actions.includes("adopt") && task.owner !== "operator" && task.state === "review";
  const facts = meta(
    queue.includes(task.id) && `${queue.indexOf(task.id) + 1} of ${count(queue.length, "review")}`,
    task.rejections > 0 && `round ${task.rejections + 1}`,
    result && `by ${result.actor}`,
    diff?.data && (diff.data.commit ? h("code", null, shortCommit(diff.data.commit)) : "work in progress"),
    diff?.data?.target && `for ${diff.data.target}`,
  );
  const approve = () => openApprove(task, result, { commit, unseen: Boolean(diff && !diff.data) }, advance);
  return h(
    "header.task-head",
    null,
    h("div", null, h("div.line", null, h("h1", null, taskLink(task.id, task.title)), stateBadge(task.state)), facts),
    h(
      "div.buttons",
      { role: "group", "aria-label": "Verdict" },
      step("Previous", "[", previous),
      step("Next", "]", next),
      isAnothers && adoptButton(task),
      task.actions.includes("reject") &&
        opener("Send back…", () => openSendBack(task, result, advance), { "data-key": "s" }),
      !task.actions.includes("close") &&
        task.state === "review" &&
        openNotes(task) &&
        h("button", { disabled: true }, "Resolve its review notes to approve"),
      task.actions.includes("close") &&
        opener("Approve…", approve, { class: "primary", "data-key": "a", disabled: diff && !diff.data && !diff.error }),
    ),
  );
}

/** @param {TaskDetail} now */
function changedNotice(now) {
  const onclick = () => {
    pinned = now;
    redraw();
  };
  const isNewer = String(now.results) !== String(pinned?.results) && now.results.length > 0;
  const what = isNewer ? "A newer result has come in." : `This task has changed. Its state is now ${now.state}.`;
  return h("div.changed", { role: "alert" }, h("p", null, what), h("button", { onclick }, "Show it as it is now"));
}

/**
 * @param {TaskDetail} task
 * @param {Run[]} results
 * @param {Run | undefined} result
 * @param {Reading<FileDiffs> | undefined} diff
 * @param {boolean} lastRound
 */
function changes(task, results, result, diff, lastRound) {
  const choices = results.map((run) => ({ text: run.actor, href: hrefWith({ run: run.id }), chosen: run === result }));
  const rounds = [
    { text: "All changes", href: hrefWith({ round: null }), chosen: !lastRound },
    { text: "Since the last round", href: hrefWith({ round: "last" }), chosen: lastRound },
  ];
  const hasRounds = diff && task.rejections > 0;
  const tools = (results.length > 1 || hasRounds) && [
    h("div.buttons", null, results.length > 1 && segments("Result", choices), hasRounds && segments("Round", rounds)),
  ];
  if (!diff?.data?.files.length) {
    const none = diff
      ? empty(
          "Nothing is changed",
          lastRound ? "This round's commit is the same as the last one's." : "Its branch adds nothing.",
        )
      : empty("It has no diff", "It did not work in a git worktree. Its result is its summary and its artifacts.");
    return [tools, h("div.panel", null, diff && !diff.data ? pending(diff) : none)];
  }
  const { files, files_left_out } = diff.data;
  return [
    tools,
    files_left_out > 0 && h("p.caution", null, `${number(files_left_out)} more files are changed, and are not shown.`),
    h(
      "div.stack",
      { key: `${diff.data.commit} ${lastRound}` },
      files.map((file, nth) => fileView(subjectOf(task, result), file, nth)),
    ),
  ];
}

/**
 * @param {TaskDetail} task
 * @param {Run | undefined} result
 * @param {FileDiffs | undefined} diff
 */
function sidePanels(task, result, diff) {
  const judgements = task.runs.flatMap((run) => run.judgements).reverse();
  const [shown, more] = fold(`verdicts ${task.id}`, judgements.length, 5);
  const summary = prose(`summary ${result?.id}`, result?.summary || "It has no summary.", 1000);
  const waitsFor =
    task.reviewer && task.reviewer !== "operator" && h("p.muted", null, `It waits for ${task.reviewer}.`);
  return [
    panel(
      "Result",
      {},
      h("div.item", null, summary, result && artifactLinks([result]), planList(task), openNotes(task)),
    ),
    task.body && panel("Brief", {}, h("div.item", null, prose(`body ${task.id}`, task.body, 500))),
    result && checkPanel(result),
    (judgements.length > 0 || waitsFor) &&
      panel("Verdicts", {}, h("div.rows", null, waitsFor, judgements.slice(0, shown).map(judgementView), more)),
    diff && diff.files.length > 0 && filesPanel(task, diff),
    commentsPanel(subjectOf(task, result)),
  ];
}

/** @param {Run} result */
function checkPanel(result) {
  if (result.verified === null && !result.verifying) {
    return result.branch && panel("Check", {}, h("p.empty", null, "No check was run on this result."));
  }
  const tools = result.verifying
    ? badge("busy", "running")
    : result.verified
      ? badge("good", "passed")
      : badge("bad", "failed");
  return panel("Check", { tools }, checkOutput(result));
}

/**
 * @param {TaskDetail} task
 * @param {FileDiffs} diff
 */
function filesPanel(task, { files }) {
  const [shown, more] = fold(`files ${task.id}`, files.length, 15);
  const rows = files.slice(0, shown).map((file, nth) => {
    const onclick = () => {
      document.getElementById(`file-${nth}`)?.focus({ preventScroll: true });
      document.getElementById(`file-${nth}`)?.scrollIntoView();
    };
    return h(
      "button.file-link",
      { onclick },
      h("bdi", null, file.path),
      file.binary ? h("small", null, "binary") : tally(file),
    );
  });
  return panel("Files", { count: files.length }, h("div.file-links", null, rows), more);
}

/**
 * All that would be sent, including any on lines that this diff does not have.
 * @param {string} subject
 */
function commentsPanel(subject) {
  const written = Object.entries(lineComments(subject)).filter(([, text]) => text.trim());
  const rows = written.map(([place, text]) => {
    const onclick = () => {
      setLineComment(subject, place);
      rebuildDiff();
    };
    const header = h("header", null, h("b", null, place.split(":\n")[0]), h("button.inline", { onclick }, "Remove"));
    return h("article.entry", { key: place }, header, prose(place, text, 300));
  });
  return rows.length > 0 && panel("Your comments", { count: rows.length }, h("div.rows", null, rows));
}

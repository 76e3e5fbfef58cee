// Approving a result, and sending it back.

import { write } from "./api.js";
import { explanation, openTaskForm } from "./dialog.js";
import { h } from "./dom.js";
import { hasDraft } from "./drafts.js";
import { count, shortCommit } from "./format.js";
import { field, opener, options } from "./forms.js";
import { clearLineComments, lineNotes, subjectOf } from "./line-comments.js";
import { fold, leftOut, prose, stateBadge, taskLink } from "./parts.js";
import { href } from "./route.js";
import { artifactLinks } from "./runs.js";
import { adoptButton, steer, taskButton } from "./steering.js";
import { resolveForm } from "./thread.js";

/** @import { Run, TaskDetail } from "../types.js" */

/** @param {TaskDetail} task */
export const resultsOf = (task) => task.runs.filter((run) => task.results.includes(run.id));

/** @param {TaskDetail} task */
const showNewest =
  ({ id }) =>
  () => {
    location.hash = href(`review/${id}`);
    dispatchEvent(new Event("newest-result"));
  };

/** @type {(task: TaskDetail, result?: Run) => string | false} */
const whose = (task, result) => Boolean(result) && task.runs_wanted > 1 && `, by ${result?.actor}`;

/**
 * @param {TaskDetail} task
 * @param {Run | undefined} result
 * @param {{commit?: string | null, note?: string}} fields
 */
async function approve(task, result, fields) {
  const body = { run: result?.id, ...fields };
  const after = /** @type {TaskDetail} */ (await write(`/tasks/${task.id}/close`, body, { seen: [task] }));
  const what = fields.commit ? ` at \`${shortCommit(fields.commit)}\`` : "";
  const next = after.state === "landing" ? ", and is landing" : "";
  return `Task ${task.id} is approved${what}${next}.`;
}

/**
 * @param {TaskDetail} task
 * @param {Run | undefined} result
 * @param {{commit?: string | null, unseen: boolean}} shown The commit, and whether its diff could not be read.
 * @param {() => void} done
 */
export function openApprove(task, result, { commit, unseen }, done) {
  const notes = lineNotes(subjectOf(task, result));
  /** @type {Parameters<typeof openTaskForm>[2]} */
  const act = async ({ note }, seen) => {
    const outcome = await approve(seen, result, { commit, note: [note, ...notes].filter(Boolean).join("\n\n") });
    clearLineComments(subjectOf(task, result));
    done();
    return outcome;
  };
  openTaskForm(
    task,
    { title: `Approve task ${task.id}`, submit: "Approve", aboutAResult: showNewest(task) },
    act,
    () => [
      h(
        "p",
        { dir: "auto" },
        task.title,
        whose(task, result),
        commit && [", at ", h("code", null, shortCommit(commit))],
      ),
      unseen && h("p.caution", null, "Its changes could not be read, so you would approve them unseen."),
      field("Note", h("input", { name: "note", autocomplete: "off" }), "for the record, if you like"),
      notes.length > 0 &&
        h(
          "p.caution",
          null,
          `Nobody will act on your ${count(notes.length, "comment")} on lines, which this only records.`,
        ),
    ],
  );
}

/**
 * @param {TaskDetail} task
 * @param {Run} [result]
 * @param {() => void} [done]
 */
export function openSendBack(task, result, done) {
  const notes = lineNotes(subjectOf(task, result));
  const choices = result || task.results.length === 1 ? [] : task.results.map(String);
  /** @type {Parameters<typeof openTaskForm>[2]} */
  const act = async ({ reason, run }, seen) => {
    const which = run ? Number(run) : (result?.id ?? task.results[0]);
    const fields = { run: which, reason: reason.trim() || "See the review notes.", notes };
    const outcome = await steer(seen, "reject", "is sent back", fields);
    clearLineComments(subjectOf(task, result));
    done?.();
    return outcome;
  };
  openTaskForm(
    task,
    { title: `Send back task ${task.id}`, submit: "Send back", aboutAResult: showNewest(task) },
    act,
    () => [
      h("p", { dir: "auto" }, task.title, whose(task, result)),
      choices.length > 0 && field("The result of run", h("select", { name: "run" }, options(choices))),
      field("What to change", h("textarea", { name: "reason", rows: 3, required: notes.length === 0 })),
      notes.length > 0 && explanation(`With ${count(notes.length, "review note")}, from your comments on lines:`),
      notes.map((note, nth) => h("div.note", null, prose(`unsent note ${nth}`, note, 400))),
    ],
  );
}

/**
 * The review notes that keep a task from being approved.
 * @param {TaskDetail} task
 */
export function openNotes(task) {
  const notes = task.comments.filter(
    ({ id, review, resolution, sent_back }) => review && !sent_back && (!resolution || hasDraft(`resolve ${id}`)),
  );
  const views = notes.slice(0, 3).map((note) => {
    const text = prose(`comment ${note.id}`, note.text, 1000);
    return h("div.note", { key: note.id }, h("b", null, `Review note from ${note.author}`), text, resolveForm(note));
  });
  return notes.length > 0 && [views, leftOut(notes.length - 3)];
}

/**
 * The tasks that an approval would let start.
 * @param {TaskDetail} task
 */
export function planList({ id, plan }) {
  const [shown, more] = fold(`plan ${id}`, plan.length, 8);
  const rows = plan
    .slice(0, shown)
    .map((part) => h("div.line", null, taskLink(part.id, part.title), stateBadge(part.state)));
  return plan.length > 0 && h("div.note", null, h("b", null, `Its plan, of ${count(plan.length, "task")}`), rows, more);
}

/**
 * Every result of a task in review, with the means to decide.
 * @param {TaskDetail} task
 * @param {boolean} ownerIsAway
 */
export function resultsToReview(task, ownerIsAway) {
  const results = resultsOf(task);
  const [mayClose, several] = [task.actions.includes("close"), results.length > 1];
  const hasCode = results.some((run) => run.commit);
  /** @param {Run} run */
  const sendBack = (run) => task.actions.includes("reject") && opener("Send back…", () => openSendBack(task, run));
  const accept = () => approve(task, undefined, {});
  const buttons = ownerIsAway
    ? [adoptButton(task, { class: "primary" }), h("p.muted", null, `Its owner, ${task.owner}, is away.`)]
    : [
        // Code is approved where it can be seen.
        hasCode && h("a.button.primary", { href: href(`review/${task.id}`) }, "Review the changes"),
        !hasCode && mayClose && taskButton(task, "Accept and close", accept, { class: "primary" }),
        !several && results.map(sendBack),
      ];
  const views = results.map((run) => {
    const summary = prose(`summary ${run.id}`, run.summary || "It was submitted with no summary.", 1000);
    if (!several) return [summary, artifactLinks([run])];
    const own = h("div.buttons", null, sendBack(run));
    return h("div.note", { key: run.id }, h("b", null, `From ${run.actor}`), summary, artifactLinks([run]), own);
  });
  return [views, planList(task), openNotes(task), h("div.buttons", null, buttons)];
}

// A task's comments, review notes and questions, in the order in which they came.

import { write } from "./api.js";
import { h } from "./dom.js";
import { hasDraft } from "./drafts.js";
import { checkbox, replyForm } from "./forms.js";
import { badge, fold, panel, prose, when } from "./parts.js";

/** @import { Comment, Question, TaskDetail } from "../types.js" */

/** @param {TaskDetail} task */
export function threadPanel(task) {
  const entries = [
    ...task.comments.map((comment) => ({ at: comment.at, view: () => commentView(task, comment) })),
    ...task.questions.map((question) => ({ at: question.asked_at, view: () => questionView(question) })),
  ].sort((a, b) => a.at.localeCompare(b.at));
  const [shown, more] = fold(`thread ${task.id}`, entries.length, 25, "Show earlier comments");
  const unfinished = task.state !== "done" && task.state !== "cancelled";
  const comment = replyForm(
    `comment ${task.id}`,
    { label: "A comment, which later runs will read", submit: "Comment", plain: true },
    ({ text, review }) => addComment(task, text, Boolean(review)),
    unfinished && checkbox("review", "As a review note"),
  );
  const views = entries.slice(-shown).map((entry) => entry.view());
  return panel("Thread", { count: entries.length }, h("div.rows", null, more, views, comment));
}

/**
 * @param {TaskDetail} task
 * @param {Comment} comment
 */
function commentView(task, comment) {
  const { id, author, at, text, review, resolution } = comment;
  const kind = review && (resolution ? badge("good", "resolved") : badge("ask", "review note"));
  return h(
    "article.entry",
    { key: `comment ${id}` },
    h("header", null, h("b", null, author), when(at), kind),
    prose(`comment ${id}`, text),
    resolution && h("div.note", null, h("b", null, resolution.by), prose(`resolution ${id}`, resolution.text)),
    // In review, the form is at the head of the page.
    review &&
      task.state !== "review" &&
      ((!resolution && !comment.sent_back) || hasDraft(`resolve ${id}`)) &&
      resolveForm(comment),
  );
}

/** @param {Question} question */
function questionView({ id, asker, asked_at, state, text, answer, answered_by }) {
  const kind = state === "open" ? badge("warn", "question") : badge("quiet", `question, ${state}`);
  return h(
    "article.entry",
    { key: `question ${id}` },
    h("header", null, h("b", null, asker), when(asked_at), kind),
    prose(`question ${id}`, text),
    answer !== null && h("div.note", null, h("b", null, answered_by), prose(`answer ${id}`, answer)),
  );
}

/**
 * @param {TaskDetail} task
 * @param {string} text
 * @param {boolean} [review]
 */
export async function addComment(task, text, review = false) {
  await write(`/tasks/${task.id}/comments`, { text, review }, { once: "" });
  return `Task ${task.id} has your comment${task.state === "blocked" ? ", and stays blocked" : ""}.`;
}

/** @param {Comment} note */
export function resolveForm(note) {
  return replyForm(`resolve ${note.id}`, { label: "What was done about it", submit: "Resolve" }, async ({ text }) => {
    await write(`/comments/${note.id}/resolve`, { text });
    return `The note on task ${note.task} is resolved.`;
  });
}

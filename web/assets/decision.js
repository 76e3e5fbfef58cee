// What a task needs from a person, with the means to settle it. The overview and the task's page both show this.

import { write } from "./api.js";
import { h } from "./dom.js";
import { gist, printable } from "./format.js";
import { actionButton, replyForm } from "./forms.js";
import { leftOut, prose, sentence } from "./parts.js";
import { readInbox } from "./readings.js";
import { artifactLinks } from "./runs.js";
import { cancelButton, reclaimButton, steer, steerButton } from "./steering.js";
import { read } from "./store.js";

/** @import { Child } from "./dom.js" */
/** @import { Comment, Log, Question, Remedy, TaskDetail } from "../types.js" */

const LOG_END = { bytes: 2048, lines: 5 };

/**
 * @param {TaskDetail} task
 * @returns {Child} Nothing, if the task needs no decision.
 */
export function decision(task) {
  const items = readInbox().data?.filter((item) => item.task === task.id) ?? [];
  const remedies = items.flatMap((item) => item.remedies);
  /** @param {Remedy["action"]} action */
  const advised = (action) => remedies.some((remedy) => remedy.action === action);
  const proposed = advised("accept_proposal");
  const away = h("p.muted", null, `Its owner, ${task.owner}, is away.`);

  // One that has expired matters only while an answer is what would move the task on.
  const question = task.questions.findLast(
    ({ id, state }) => state === "open" || remedies.some((it) => it.action === "answer" && it.question === id),
  );
  if (question) {
    const takeOver = advised("reclaim") && h("div.buttons", null, away, reclaimButton(task));
    return [questionForm(task, question, proposed), takeOver];
  }
  if (task.state === "blocked") {
    const reason = h("p.reason", null, sentence(gist(task.blocked_reason ?? "")));
    return [reason, logEnd(task), unblocking(task, advised)];
  }
  if (task.state !== "review") return null;

  const notes = task.comments.filter((comment) => comment.review && !comment.resolution && !comment.sent_back);
  const close = advised("adopt")
    ? [steerButton(task, "Adopt", "is yours", { class: "primary" }), away]
    : task.actions.includes("close") &&
      actionButton(`close ${task.id}`, "Accept and close", () => steer(task, "close", "is accepted"), {
        class: "primary",
      });
  return [
    prose(`summary ${task.id}`, task.summary || "It was submitted with no summary.", 1000),
    artifactLinks(task.runs.slice(-1)),
    notes.slice(-3).map((note) => h("div.note", { key: note.id }, noteText(note), resolveForm(note))),
    leftOut(notes.length - 3),
    close && h("div.buttons", null, close),
  ];
}

/**
 * @param {TaskDetail} task
 * @param {Question} question
 * @param {boolean} mayAccept
 */
function questionForm(task, question, mayAccept) {
  /** @param {object} fields */
  const answer = async (fields) => {
    const after = /** @type {Question} */ (await write(`/questions/${question.id}/answer`, fields));
    return after.state === "answered" ? `Task ${task.id} has its answer.` : `Your answer is proposed to ${task.owner}.`;
  };
  const submit = task.actions.includes("propose") ? "Propose" : "Answer";
  const accept =
    mayAccept && actionButton(`accept ${question.id}`, "Accept the proposal", () => answer({ accept: true }));
  return [
    prose(`question ${question.id}`, question.text, 1000),
    question.proposal &&
      h("div.note", null, h("b", null, "Proposed"), prose(`proposal ${question.id}`, question.proposal)),
    replyForm(`answer ${question.id}`, { label: "Your answer", submit }, ({ text }) => answer({ text }), accept),
  ];
}

/**
 * @param {TaskDetail} task
 * @param {(action: Remedy["action"]) => boolean} advised
 */
function unblocking(task, advised) {
  const doubt = task.effects.find((effect) => effect.state === "in_doubt");
  if (doubt) {
    /** @type {(label: string, happened: boolean) => Child} */
    const settle = (label, happened) =>
      actionButton(`${label} ${task.id}`, label, () =>
        steer(task, "effects", "has its effect settled", { name: doubt.name, happened }),
      );
    return h("div.buttons", null, settle("It happened", true), settle("It did not happen", false));
  }
  if (advised("cancel")) return h("div.buttons", null, cancelButton(task));
  const retry = advised("retry");
  return replyForm(
    `unblock ${task.id}`,
    { label: "A note for the next run (optional)", submit: "Unblock", optional: true, plain: retry },
    ({ text, verb }) => {
      const outcome = verb === "retry" ? "will be tried again" : "is unblocked";
      // `retry` takes no note, and on a blocked task `unblock` does all that it does.
      return text.trim() ? steer(task, "unblock", outcome, { note: text }) : steer(task, verb ?? "unblock", outcome);
    },
    retry && h("button.primary", { name: "verb", value: "retry" }, "Retry"),
  );
}

/** @param {TaskDetail} task */
function logEnd(task) {
  const run = task.runs.at(-1);
  if (!run || run.pulled) return null;
  /** @type {import("./store.js").Reading<Log>} */
  const { data } = read(`/runs/${run.id}/log?limit=${LOG_END.bytes}`, { task: task.id });
  const end = printable(data?.text ?? "")
    .trimEnd()
    .split("\n")
    .slice(-LOG_END.lines)
    .join("\n");
  return end && h("pre.log-end", { role: "group", "aria-label": "The end of its log" }, end);
}

/** @param {Comment} note */
function noteText(note) {
  return [h("b", null, `Review note from ${note.author}`), prose(`comment ${note.id}`, note.text, 1000)];
}

/** @param {Comment} note */
export function resolveForm(note) {
  return replyForm(`resolve ${note.id}`, { label: "What was done about it", submit: "Resolve" }, async ({ text }) => {
    await write(`/comments/${note.id}/resolve`, { text });
    return "The note is resolved.";
  });
}

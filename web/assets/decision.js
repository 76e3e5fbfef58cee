// What a task needs from a person, with the means to settle it. The overview and the task's page both show this.

import { write } from "./api.js";
import { h } from "./dom.js";
import { gist } from "./format.js";
import { actionButton, replyForm } from "./forms.js";
import { prose, sentence, when } from "./parts.js";
import { readInbox, readTaskWhy } from "./readings.js";
import { reasonList } from "./reasons.js";
import { logEnd } from "./run-log.js";
import { commandButton, steer, taskButton } from "./steering.js";
import { addComment } from "./thread.js";
import { resultsToReview } from "./verdicts.js";

/** @import { Child } from "./dom.js" */
/** @import { InboxItem, Question, Remedy, TaskDetail } from "../types.js" */
/** @typedef {(action: Remedy["action"]) => boolean} Advised */
/** @typedef {import("./cards.js").Card & {kind: InboxItem["kind"], from: string | null, at?: string | null}} Matter */

/** The causes of a block that a run's output explains. */
const FROM_A_RUN = new Set(["attempts", "worker", "releases", "rate_limited", "budget"]);

/**
 * @param {TaskDetail} task
 * @returns {Matter[]}
 */
export function matters(task) {
  const remedies = readInbox().data?.flatMap((item) => (item.task === task.id ? item.remedies : [])) ?? [];
  /** @type {Advised} */
  const advised = (action) => remedies.some((remedy) => remedy.action === action);
  const group = `task ${task.id}`;
  const open = task.questions.filter(({ state }) => state === "open");
  const expired = task.blocked_cause === "question" && task.questions.findLast(({ state }) => state === "expired");
  /** @type {Matter[]} */
  const found = [...open, ...(expired ? [expired] : [])].map((question) => {
    // A worker that is started again asks again, and it is the same matter.
    const key = `answer ${task.id} ${question.asker} ${question.text.slice(0, 2000)}`;
    const body = () => questionForm(key, task, question, advised);
    return {
      key,
      group,
      label: `question ${question.id}`,
      kind: "question",
      from: question.asker,
      at: question.asked_at,
      body,
    };
  });
  const kind = task.state;
  if (kind === "review" || (kind === "blocked" && !expired)) {
    // An edit of the task leaves it the same block, or the same results, so what was typed about them stays.
    const matter = kind === "review" ? task.results : `${task.runs.at(-1)?.id} ${task.blocked_reason?.slice(0, 2000)}`;
    const key = `${kind} ${task.id} ${matter}`;
    const body = () => (kind === "review" ? resultsToReview(task, advised("adopt")) : blockView(key, task, advised));
    const byARun = kind === "review" || FROM_A_RUN.has(task.blocked_cause ?? "");
    const [from, at] = byARun ? [task.worker, task.runs.at(-1)?.ended_at] : [null];
    found.push({ key, group, label: `${kind} ${task.id}`, kind, from, at, body });
  }
  return found;
}

/**
 * @param {string} name
 * @param {TaskDetail} task
 * @param {Question} question
 * @param {Advised} advised
 */
function questionForm(name, task, question, advised) {
  const isAnothers = task.owner_declared && task.owner !== "operator";
  const adopt = isAnothers && (advised("adopt_and_answer") || task.actions.includes("adopt"));
  /** @param {object} fields */
  const answer = async (fields) => {
    const after = /** @type {Question} */ (await write(`/questions/${question.id}/answer`, { ...fields, adopt }));
    if (after.state !== "answered") return `Your answer is proposed to ${task.owner}.`;
    return `Task ${task.id} ${adopt ? "is yours, and " : ""}has its answer.`;
  };
  const submit = adopt ? "Adopt and answer" : isAnothers ? "Propose" : "Answer";
  const mayAccept = question.proposal && (adopt || !isAnothers);
  const accept =
    mayAccept &&
    actionButton(`accept ${question.id} ${question.proposal?.slice(0, 2000)}`, "Accept the proposal", () =>
      answer({ text: question.proposal }),
    );
  return [
    prose(`question ${question.id}`, question.text, 1000),
    question.proposal &&
      h("div.note", null, h("b", null, "Proposed"), prose(`proposal ${question.id}`, question.proposal)),
    replyForm(name, { label: "Your answer", submit }, ({ text }) => answer({ text }), accept),
    question.state === "expired" &&
      h(
        "p.muted",
        null,
        "It expired ",
        when(question.expires_at),
        ". An answer starts the task again, and reaches it.",
      ),
    adopt && h("p.muted", null, `Its owner, ${task.owner}, is away. By answering you become its owner.`),
  ];
}

/**
 * @param {string} name
 * @param {TaskDetail} task
 * @param {Advised} advised
 */
function blockView(name, task, advised) {
  const reason = h("p.reason", null, sentence(gist(task.blocked_reason ?? "")));
  const doubt = task.effects.find((effect) => effect.state === "in_doubt");
  if (doubt) {
    /** @type {(label: string, happened: boolean, outcome: string) => Child} */
    const settle = (label, happened, outcome) =>
      taskButton(task, label, () => steer(task, "effects", outcome, { name: doubt.name, happened }), {
        key: `${label} ${doubt.name}`,
      });
    const buttons = [
      settle("It happened", true, `goes on. You said that \`${doubt.name}\` happened, so it is not done again`),
      settle(
        "It did not happen",
        false,
        `goes on. You said that \`${doubt.name}\` did not happen, so it is done again`,
      ),
    ];
    const log = logEnd(task.runs.find((run) => run.id === doubt.run));
    return [reason, log, h("div.buttons", null, buttons)];
  }
  if (task.blocked_cause === "prerequisite_cancelled") {
    const ways = readTaskWhy(task.id).data?.reasons.filter(({ code }) => code === "prerequisite_cancelled");
    return [ways?.length ? reasonList(ways) : reason, h("div.buttons", null, commandButton("cancel", task))];
  }
  const log = FROM_A_RUN.has(task.blocked_cause ?? "") && logEnd(task.runs.at(-1));
  const [verb, label, outcome] = advised("retry")
    ? ["retry", "Retry", "will be tried again"]
    : ["unblock", "Unblock", "is unblocked"];
  /** @type {import("./forms.js").Act} */
  const act = ({ text, go }) => {
    if (!go) return addComment(task, text);
    // `retry` takes no note, and on a blocked task `unblock` does all that it does.
    return text.trim() ? steer(task, "unblock", outcome, { note: text }) : steer(task, verb, outcome);
  };
  // The first button is the one that Ctrl Enter presses, and that must not start anything.
  const buttons = [
    h("button", { class: !advised("land") && "primary", name: "go", value: "yes", formnovalidate: true }, label),
    advised("land") && commandButton("land", task, { class: "primary" }),
  ];
  return [
    reason,
    log,
    replyForm(name, { label: "A note for the next run", submit: "Comment", plain: true }, act, buttons),
  ];
}

// Comments on the lines of a diff. They are drafts until the result is sent back.

import { draftNames, draftOf, keepDraft } from "./drafts.js";
import { clip } from "./format.js";

/**
 * Comments last from one round to the next, but each author of a task has their own.
 * @param {import("../types.js").Task} task
 * @param {import("../types.js").Run | undefined} result
 */
export const subjectOf = ({ id, runs_wanted }, result) => (runs_wanted > 1 ? `${id} by ${result?.actor}` : String(id));

/** @param {string} subject */
const nameOf = (subject) => `lines of ${subject}`;

/**
 * Names a line, as its author is to read it. The quotation keeps a comment from another line that has the same number
 * in another round.
 * @param {string} path
 * @param {{old?: number, new?: number, text: string}} row
 */
export function placeOf(path, row) {
  const line = row.new === undefined ? `removed line ${row.old}` : `line ${row.new}`;
  return `${path}, ${line}:\n> ${clip(row.text.trim(), 200)}`;
}

/**
 * By place. One that has only been opened is empty.
 * @param {string} subject
 */
export const lineComments = (subject) => draftOf(nameOf(subject));

/**
 * @param {string} subject
 * @param {string} place
 * @param {string} [text] With none, the comment is removed.
 */
export function setLineComment(subject, place, text) {
  const comments = { ...lineComments(subject), [place]: text ?? "" };
  if (text === undefined) delete comments[place];
  keepDraft(nameOf(subject), comments);
}

/** @param {string} subject */
export const clearLineComments = (subject) => keepDraft(nameOf(subject), {});

/** @param {string} subject */
export function lineNotes(subject) {
  return Object.entries(lineComments(subject)).flatMap(([place, text]) =>
    text.trim() ? `${place}\n\n${text.trim()}` : [],
  );
}

/** @param {number} task */
export function hasLineNotes(task) {
  const subjects = draftNames().map((name) => name.replace(nameOf(""), ""));
  return subjects.some((subject) => parseInt(subject) === task && lineNotes(subject).length > 0);
}

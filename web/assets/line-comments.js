// Comments on the lines of a diff. They are drafts until the result is sent back.

import { draftOf, keepDraft } from "./drafts.js";
import { clip } from "./format.js";

/** @param {number} task */
const nameOf = (task) => `lines of ${task}`;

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
 * @param {number} task
 */
export const lineComments = (task) => draftOf(nameOf(task));

/**
 * @param {number} task
 * @param {string} place
 * @param {string} [text] With none, the comment is removed.
 */
export function setLineComment(task, place, text) {
  const comments = { ...lineComments(task), [place]: text ?? "" };
  if (text === undefined) delete comments[place];
  keepDraft(nameOf(task), comments);
}

/** @param {number} task */
export const clearLineComments = (task) => keepDraft(nameOf(task), {});

/** @param {number} task */
export function lineNotes(task) {
  return Object.entries(lineComments(task)).flatMap(([place, text]) =>
    text.trim() ? `${place}\n\n${text.trim()}` : [],
  );
}

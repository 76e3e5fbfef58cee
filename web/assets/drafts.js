// What was typed and not sent, by form and field. It outlasts a look at another view, a closed dialog and a reload.

const KEY = "drover-drafts";
const MOST = 200;

/** @type {Map<string, Record<string, string>>} */
const drafts = new Map();
try {
  for (const [name, fields] of JSON.parse(sessionStorage.getItem(KEY) ?? "[]")) drafts.set(name, fields);
} catch {
  // Storage is forbidden, so drafts last as long as the page.
}

/** @param {string} name */
export const draftOf = (name) => drafts.get(name) ?? {};

export const draftNames = () => [...drafts.keys()];

/** @param {string} name */
export const hasDraft = (name) => Object.values(draftOf(name)).some(Boolean);

/**
 * @param {string} name
 * @param {Record<string, string>} fields With none, the draft is forgotten.
 */
export function keepDraft(name, fields) {
  drafts.delete(name);
  if (Object.keys(fields).length > 0) drafts.set(name, fields);
  for (const oldest of [...drafts.keys()].slice(0, -MOST)) drafts.delete(oldest);
  try {
    sessionStorage.setItem(KEY, JSON.stringify([...drafts]));
  } catch {
    // Storage is forbidden or full.
  }
}

// The readings that several views share.

import { read } from "./store.js";

/** @import { Item, Profile, Status, TaskInFull, Why } from "./shapes.js" */
/** @import { Reading } from "./store.js" */

const MOST_LISTED = 1000;

/** @returns {Reading<Status>} */
export const readStatus = () => read("/status", { drifts: true });

/** @returns {Reading<Why>} */
export const readWhy = () => read("/why", { drifts: true });

/** @returns {Reading<Profile[]>} */
export const readProfiles = () => read("/profiles", { drifts: true });

/**
 * An owner goes stale with no event, and then its work waits for the operator.
 * @returns {Reading<Item[]>}
 */
export const readInbox = () => read("/inbox", { drifts: true });

/**
 * @param {number} id
 * @returns {Reading<TaskInFull>}
 */
export const readTask = (id) => read(`/tasks/${id}`, { task: id });

/** A proposal is shown with its question, so it does not count as a thing of its own. */
export function waitingItems() {
  return readInbox().data?.filter((item) => item.kind !== "proposal");
}

/** The inbox lists only so many tasks of a state, but the status counts all that are blocked. */
export function waitingCount() {
  const items = waitingItems();
  const listed = items?.filter((item) => item.kind === "blocked").length ?? 0;
  const unlisted = listed < MOST_LISTED ? 0 : (readStatus().data?.tasks.blocked ?? 0) - listed;
  return items && items.length + Math.max(unlisted, 0);
}

export function profileNames() {
  return readStatus().data?.profiles.map((profile) => profile.name) ?? [];
}

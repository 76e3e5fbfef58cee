// The readings that several views share.

import { connection } from "./connection.js";
import { read } from "./store.js";

/** @import { Agent, InboxItem, Profile, RecentEvents, Status, TaskDetail, Why } from "../types.js" */
/** @import { Reading } from "./store.js" */

/** @returns {Reading<Status>} */
export const readStatus = () => read("/status", { drifts: true });

/** @returns {Reading<Why>} */
export const readWhy = () => read("/why", { drifts: true });

/** @returns {Reading<Profile[]>} */
export const readProfiles = () => read("/profiles", { drifts: true });

/**
 * An owner goes stale with no event, and then its work waits for the operator.
 * @returns {Reading<InboxItem[]>}
 */
export const readInbox = () => read("/inbox", { drifts: true });

/**
 * Its actions change with no event when its owner goes stale.
 * @param {number} id
 * @returns {Reading<TaskDetail>}
 */
export const readTask = (id) => read(`/tasks/${id}`, { task: id, drifts: true });

/**
 * @param {number} id
 * @returns {Reading<Why>}
 */
export const readTaskWhy = (id) => read(`/tasks/${id}/why`, { drifts: true });

/** @returns {Reading<Agent[]>} */
export const readMembers = () => read("/agents?guests=true", { drifts: true });

/**
 * @param {string} kind
 * @param {string} since
 * @returns {Reading<RecentEvents>}
 */
export const readRecentEvents = (kind, since) => read(`/events/recent?kind=${kind}&since=${since}&limit=100`);

/** An inbox that was empty when it was last read may not be empty now. */
export const isInboxUnknown = () => connection.state === "lost" || Boolean(readInbox().error);

/** A proposal is shown with its question, so it does not count as a thing of its own. */
export function waitingItems() {
  return readInbox().data?.filter((item) => item.kind !== "proposal" && item.kind !== "left_out");
}

/** The inbox lists only so many of a kind. An item stands for the rest, and its id is their number. */
export function unlistedCount() {
  return (readInbox().data ?? []).reduce((sum, item) => sum + (item.kind === "left_out" ? item.id : 0), 0);
}

export function waitingCount() {
  const items = waitingItems();
  return items && items.length + unlistedCount();
}

export function profileNames() {
  return readStatus().data?.profiles.map((profile) => profile.name) ?? [];
}

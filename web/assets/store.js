// What the page has read from the API. A view calls `read` while it is drawn. What the last drawing read is kept
// fresh, and the rest is forgotten, so requests and memory follow what is on screen rather than the board's size.

import { Failure, request } from "./api.js";
import { redraw } from "./redraw.js";

/**
 * @typedef {object} Interest
 * @property {number} [task] Only this task's events can change it.
 * @property {boolean} [drifts] It can change with no event, as a lease or the daemon's pulse does.
 * @property {boolean} [fixed] It is read once.
 * @property {() => Promise<unknown>} [load] How to read it, if it is no plain request. The path then only names it.
 * @property {string} [slot] Reads that share a slot show the old answer until the new one comes.
 */
/**
 * @template T
 * @typedef {{data?: T, error?: Failure}} Reading
 */
/** @typedef {Reading<unknown> & Interest & {path: string, answered?: string, used: boolean, stale: boolean, busy: boolean, restUntil: number}} Entry */

/** However many events come, a path is read once in this time, and a slow one less often still. */
const REST = 1000;
const REST_PER_TIME_TAKEN = 4;

/** @type {Map<string, Entry>} */
const entries = new Map();
/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;

/**
 * @template T
 * @param {string} path
 * @param {Interest} [interest]
 * @returns {Reading<T>}
 */
export function read(path, interest = {}) {
  const slot = interest.slot ?? path;
  const entry = entries.get(slot) ?? { ...interest, path, used: true, stale: true, busy: false, restUntil: 0 };
  if (entry.path !== path) Object.assign(entry, { path, stale: true, restUntil: 0 });
  entry.used = true;
  entries.set(slot, entry);
  return /** @type {Reading<T>} */ (entry);
}

/** Those of the readings on the page that show an old answer, since the last request for them failed. */
export function outdatedReadings() {
  return [...entries.values()].filter(({ used, data, error }) => used && data && error);
}

/** Called after each drawing. */
export function sweep() {
  for (const [slot, entry] of entries) {
    if (!entry.used) entries.delete(slot);
    entry.used = false;
  }
  fetchStale();
}

/** @param {import("../types.js").Event} event */
export function noteEvent(event) {
  for (const entry of entries.values()) {
    entry.stale ||= entry.task === undefined ? entry.drifts || event.kind !== "heartbeat" : entry.task === event.task;
  }
  timer ??= setTimeout(fetchStale, 50);
}

export function refreshDrifting() {
  for (const entry of entries.values()) entry.stale ||= Boolean(entry.drifts || entry.error);
  fetchStale();
}

export function refreshAll() {
  for (const entry of entries.values()) Object.assign(entry, { stale: true, restUntil: 0 });
  fetchStale();
}

function fetchStale() {
  clearTimeout(timer);
  let soonest = Infinity;
  for (const entry of entries.values()) {
    if (!entry.stale || entry.busy || (entry.fixed && entry.data)) continue;
    const rest = entry.restUntil - performance.now();
    if (rest > 0) soonest = Math.min(soonest, rest);
    else void fetchEntry(entry);
  }
  // The cap lets an event reach a path that is not resting while another rests for long.
  timer = soonest === Infinity ? undefined : setTimeout(fetchStale, Math.min(soonest, REST));
}

/** @param {Entry} entry */
async function fetchEntry(entry) {
  const [began, path] = [performance.now(), entry.path];
  Object.assign(entry, { stale: false, busy: true, restUntil: began + REST });
  try {
    const data = await (entry.load?.() ?? request(path));
    Object.assign(entry, { data, error: undefined, answered: path });
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    entry.error = error;
    // What was last known is still worth showing during an outage, but not once the server has disowned it, nor as
    // the answer to another question.
    if ((error.status >= 400 && error.status < 500) || entry.answered !== path) entry.data = undefined;
  } finally {
    entry.busy = false;
    if (entry.restUntil) entry.restUntil = began + Math.max(REST, (performance.now() - began) * REST_PER_TIME_TAKEN);
    redraw();
  }
}

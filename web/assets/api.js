// Requests to the API. The token goes with each.

import { authorization } from "./token.js";

const API = "/api/v1";
const TIMEOUT = 30_000;
const DOWNLOAD_TIMEOUT = 20 * 60_000;

/** A refusal, with the API's error code, or `unreachable` if no answer came. */
export class Failure extends Error {
  /**
   * @param {number} status
   * @param {string} code
   * @param {string} message
   * @param {import("../types.js").Remedy[]} [remedies]
   */
  constructor(status, code, message, remedies = []) {
    super(message);
    this.status = status;
    this.code = code;
    this.remedies = remedies;
    this.at = performance.now();
  }
}

let skew = 0;

/** The server's time, so that ages and leases are right in a browser whose clock is not. */
export function now() {
  return Date.now() + skew;
}

/**
 * A path with a query, from which empty values are left out.
 * @param {string} path
 * @param {Record<string, string | number | null | undefined>} values
 */
export function withQuery(path, values) {
  const given = Object.entries(values).filter(([, value]) => value || value === 0);
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return query ? `${path}?${query}` : path;
}

/**
 * @param {string} path
 * @param {RequestInit & {headers?: Record<string, string>}} [options]
 * @param {(response: Response) => Promise<unknown>} [read] What to make of an answer that is no refusal.
 * @returns {Promise<unknown>}
 */
export async function request(path, options, read = (response) => response.json()) {
  let response, body;
  try {
    const headers = { ...options?.headers, ...authorization() };
    const signal = options?.signal ?? AbortSignal.timeout(TIMEOUT);
    response = await fetch(API + path, { cache: "no-store", ...options, headers, signal });
    // The header has whole seconds, so a small difference means nothing.
    const difference = Date.parse(response.headers.get("Date") ?? "") - Date.now();
    skew = Math.abs(difference) > 5000 ? difference : 0;
    if (response.ok) return await read(response);
    body = await response.json();
  } catch {
    if (!response || response.ok) throw new Failure(0, "unreachable", "drover web did not answer; try again");
  }
  const { code = "failed", message = `the server answered ${response.status}`, remedies } = body?.error ?? {};
  throw new Failure(response.status, code, message, remedies);
}

/**
 * Saves a file. A plain link could not send the token.
 * @param {string} path
 * @param {string} name
 */
export async function download(path, name) {
  const signal = AbortSignal.timeout(DOWNLOAD_TIMEOUT);
  const content = /** @type {Blob} */ (await request(path, { signal }, (response) => response.blob()));
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), TIMEOUT);
}

/**
 * Follows a stream of server-sent events until it ends. `EventSource` could not send the token.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {(event: string | undefined, data: string) => void} hear
 */
export function follow(path, signal, hear) {
  return request(path, { signal }, async ({ body }) => {
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let piece; (piece = (await reader?.read())?.value) !== undefined && !signal.aborted;) {
      const messages = (unfinished + piece).split("\n\n");
      unfinished = messages.pop() ?? "";
      for (const message of messages) {
        // Not `.`, which also stops at separators that JSON leaves unescaped.
        const field = (/** @type {string} */ name) => new RegExp(`(?:^|\n)${name}: ?([^\n]*)`).exec(message)?.[1];
        hear(field("event"), field("data") ?? "");
      }
    }
  });
}

/** The last write, if nobody knows whether it happened. Repeating it uses the same key, so it happens once. */
let inDoubt = { write: "", key: "" };

/** Whatever is sent from now on is a new act, even if it reads the same as the last. */
export function forgetDoubt() {
  inDoubt = { write: "", key: "" };
}

/**
 * @param {string} path
 * @param {object} [fields]
 * @param {object} [choices]
 * @param {"POST" | "PATCH"} [choices.method]
 * @param {{id: number, revision: number}[]} [choices.seen] It is refused if one of these tasks has changed.
 * @param {string} [choices.once] For a write that would happen twice if it were sent twice: what else the person saw.
 * With neither this nor `seen`, each call is a new act.
 */
export async function write(path, fields = {}, { method = "POST", seen = [], once } = {}) {
  const [body, revisions] = [JSON.stringify(fields), seen.map(({ id, revision }) => `${id}.${revision}`).join()];
  const write = `${method} ${path} ${revisions} ${once} ${body}`;
  // `randomUUID` is missing from pages served without TLS beyond loopback.
  const key = inDoubt.write === write ? inDoubt.key : `web-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
  forgetDoubt();
  try {
    const headers = {
      "Content-Type": "application/json",
      "Idempotency-Key": key,
      ...(revisions && { "Drover-If-Unchanged": revisions }),
    };
    return await request(path, { method, body, headers });
  } catch (error) {
    const isUnknown = error instanceof Failure && (error.status === 0 || error.status >= 500);
    if (isUnknown && (revisions || once !== undefined)) inDoubt = { write, key };
    throw error;
  }
}

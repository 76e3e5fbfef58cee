// Where the reader is. All of it is in the URL's fragment, so every view can be bookmarked and shared.

import { withQuery } from "./api.js";
import { redraw } from "./redraw.js";

/** @typedef {Record<string, string | number | null | undefined>} Query */

/** @returns {{path: string, query: Record<string, string | undefined>}} */
export function route() {
  const [, path, query] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { path, query: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * @param {string} path
 * @param {Query} [query]
 */
export function href(path, query = {}) {
  return withQuery(`#/${path}`, query);
}

/**
 * The present view, with some of its query changed.
 * @param {Query} changes
 */
export function hrefWith(changes) {
  return href(route().path, { ...route().query, ...changes });
}

/**
 * Changes the query without adding to the history, which would otherwise gain an entry for each letter typed.
 * @param {Query} changes
 */
export function refine(changes) {
  history.replaceState(history.state, "", hrefWith(changes));
  redraw();
}

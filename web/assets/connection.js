// The event stream, which says when to read again, and whether the server is there at all.

import { follow, now } from "./api.js";
import { drawNow, redraw } from "./redraw.js";
import { noteEvent, refreshAll, refreshDrifting } from "./store.js";

/** The server pings every 5 seconds. A longer silence is a connection that died without closing. */
const SILENCE = 15_000;
const LONGEST_RETRY = 5000;
const HIDDEN_REFRESH = 30_000;

/** @type {{state: "connecting" | "live" | "lost", heardAt: number, openedAt: number}} */
export const connection = { state: "connecting", heardAt: now(), openedAt: 0 };

/** @type {AbortController | undefined} */
let stream;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;
let failures = 0;

export function stayConnected() {
  document.addEventListener("visibilitychange", () => {
    connect();
    drawNow();
  });
  window.addEventListener("online", connect);
  // Another tab may have signed in.
  window.addEventListener("storage", connect);
  connect();
}

export function connect() {
  stream?.abort();
  // A browser allows a host six connections, so tabs in the background must not each hold one.
  if (document.hidden) {
    refreshDrifting();
    after(HIDDEN_REFRESH, connect);
    return;
  }
  // A new stream starts from now. Reading afresh costs less than replaying however much was missed.
  const { signal } = (stream = new AbortController());
  let open = false;
  const ended = () => signal.aborted || lost();
  follow("/events/stream", signal, (event, data) => {
    heard();
    // The server begins with a ping.
    if (!open) opened();
    else if (event === "ping") refreshDrifting();
    else noteEvent(JSON.parse(data));
    open = true;
  }).then(ended, ended);
  after(SILENCE, lost);
}

function opened() {
  failures = 0;
  connection.state = "live";
  connection.openedAt = performance.now();
  refreshAll();
  redraw();
}

function heard() {
  connection.heardAt = now();
  after(SILENCE, lost);
}

function lost() {
  stream?.abort();
  connection.state = "lost";
  // The page tells a refused token from an absent server by the errors of its readings.
  refreshDrifting();
  after(Math.min(500 * 2 ** failures++, LONGEST_RETRY), connect);
  redraw();
}

/**
 * @param {number} delay
 * @param {() => void} step
 */
function after(delay, step) {
  clearTimeout(timer);
  timer = setTimeout(step, delay);
}

// The answer to "is the fleet healthy?", drawn from `status` and `why`.

import { connection } from "./connection.js";
import { h } from "./dom.js";
import { count, number } from "./format.js";
import { isPresent } from "./hosts.js";
import { icon, meta, when } from "./parts.js";
import { pauseButton, resumeButton } from "./pausing.js";
import { isInboxUnknown, readStatus, readWhy, waitingCount } from "./readings.js";
import { reasonList } from "./reasons.js";
import { href } from "./route.js";

/** @import { Reason } from "./reasons.js" */
/** @typedef {{tone: import("./parts.js").Tone, word: string, headline: string, troubles: Reason[]}} Health */

/** Reasons that a healthy fleet has. Any other is trouble, so that a new kind is never passed over. */
const ORDINARY = new Set([
  ...["max_workers", "profile_full", "pool_full", "lock_held", "awaiting_agent", "prerequisite", "not_before"],
  ...["backoff", "starting", "running", "verifying", "stopping", "finished", "no_work", "profile_paused"],
  ...["question", "review", "blocked", "prerequisite_cancelled", "schedule_paused", "slot_queued", "slot_skipped"],
  ...[
    "slot_at_work",
    "host_draining",
    "landing",
    "pull_request",
    "issue_ignored",
    "plan",
    "sent_back",
    "review_limit",
    "network_denied",
  ],
]);

/** @param {Reason} reason */
export const isOrdinary = ({ code, remedies }) =>
  // Of the backoffs, only a service's crash loop is not waited out or retried.
  ORDINARY.has(code) && !(code === "backoff" && remedies[0]?.action === "read_log");

/** @returns {Health} */
export function health() {
  const [status, why] = [readStatus(), readWhy()];
  /** @type {(tone: Health["tone"], word: string, headline: string, troubles?: Reason[]) => Health} */
  const verdict = (tone, word, headline, troubles = []) => ({ tone, word, headline, troubles });
  const error = status.error ?? why.error;
  if (connection.state === "lost" || error?.status === 0)
    return verdict("quiet", "Offline", "The fleet's health is unknown");
  if (error)
    return verdict("bad", "Unreadable", "The board cannot be read", [
      { code: error.code, message: error.message, fix: null, remedies: [] },
    ]);
  if (!status.data || !why.data) return verdict("quiet", "Connecting", "Looking at the fleet…");

  const { daemon, hosts, paused } = status.data;
  const troubles = why.data.reasons.filter((reason) => !isOrdinary(reason));
  // While another host is at work, this one's daemon is one trouble among others, if it is any.
  const alone = !hosts.some((host) => !host.here && isPresent(host));
  if (alone && !daemon.running) return verdict("bad", "Daemon down", "The daemon is not running", troubles);
  if (alone && daemon.stalled) return verdict("bad", "Stalled", "The daemon has stalled", troubles);
  if (paused)
    return verdict(
      "warn",
      "Paused",
      "The fleet is paused",
      troubles.filter(({ code }) => code !== "fleet_paused"),
    );
  if (troubles.length === 0) return verdict("good", "Healthy", "The fleet is healthy");
  const problemCount = count(troubles.length, "problem");
  return verdict("warn", problemCount, `The fleet has ${problemCount}`, troubles);
}

export function healthBanner() {
  const { tone, word, headline, troubles } = health();
  const status = readStatus().data;
  const waiting = waitingCount();
  const { pid, last_tick_at } = status?.daemon ?? {};
  const facts = meta(
    waiting
      ? h("a.waiting", { href: href("") }, `${number(waiting)} ${waiting === 1 ? "thing needs" : "things need"} you`)
      : null,
    waiting === 0 && !isInboxUnknown() && "Nothing waits for you",
    pid && `daemon pid ${pid}`,
    last_tick_at && ["last tick ", when(last_tick_at)],
  );
  const tools = [
    h("a.button", { href: href("daemon") }, "Daemon log"),
    status && (status.paused ? resumeButton() : pauseButton()),
  ];
  return h(
    `section.health.${tone}`,
    { "aria-label": "Health" },
    h("span.emblem", null, icon(tone === "good" ? "check" : word === "Paused" ? "pause" : "alert")),
    h("div", null, h("h1", null, headline), facts),
    h("div.buttons", null, tools),
    troubles.length > 0 && reasonList(troubles),
  );
}

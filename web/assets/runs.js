// How a run is described, wherever it appears.

import { download, now } from "./api.js";
import { h } from "./dom.js";
import { bytes, clip, duration } from "./format.js";
import { badge, icon, meta, prose, taskLink, when } from "./parts.js";
import { readStatus } from "./readings.js";
import { toast } from "./toast.js";

/** @import { Tone } from "./parts.js" */
/** @import { Finding, Judgement, Run, TitledRun } from "../types.js" */

/** @type {Record<Run["state"], [Tone, string]>} */
const OUTCOMES = {
  working: ["busy", "working"],
  waiting_on_owner: ["warn", "asking"],
  submitted: ["good", "submitted"],
  blocked: ["ask", "blocked"],
  released: ["quiet", "released"],
  expired: ["bad", "expired"],
  failed: ["bad", "failed"],
  cancelled: ["quiet", "cancelled"],
};

/**
 * @param {Run} run
 * @returns {[Tone, string]}
 */
export function outcome(run) {
  if (run.verifying) return ["busy", "verifying"];
  return run.verified === false ? ["bad", "rejected"] : OUTCOMES[run.state];
}

/** @param {Run} run */
export const endOf = (run) => (run.ended_at ? Date.parse(run.ended_at) : now());

/** @param {Run} run */
export function took(run) {
  const time = endOf(run) - Date.parse(run.started_at);
  return run.ended_at && time < 1000 ? `${time}ms` : duration(time);
}

/** @param {Run} run */
export function leaseLeft({ lease_expires_at }) {
  if (!lease_expires_at) return null;
  const left = Date.parse(lease_expires_at) - now();
  return left > 0 ? `lease ${duration(left)} left` : h("span.problem", null, "lease overdue");
}

/**
 * An open run: its task, its last word and its lease.
 * @param {TitledRun} run
 * @param {{withActor: boolean}} choices
 */
export function openRun(run, { withActor }) {
  const [tone, word] = run.ended_at && !run.verifying ? /** @type {const} */ (["quiet", "stopping"]) : outcome(run);
  return h(
    "div.open-run",
    { key: run.id },
    h("div.line", null, taskLink(run.task, run.title), word !== "working" && badge(tone, word)),
    run.note && h("p.heartbeat", { dir: "auto" }, clip(run.note, 200)),
    meta(
      withActor && run.actor,
      Boolean(readStatus().data?.hosts.length) && `on ${run.host}`,
      `for ${took(run)}`,
      run.heartbeat_at && ["heartbeat ", when(run.heartbeat_at)],
      leaseLeft(run),
    ),
  );
}

/** @param {Run[]} runs */
export function artifactLinks(runs) {
  const links = runs.flatMap((run) =>
    run.artifacts.map(({ name, size }, index) => {
      const nth = run.artifacts.slice(0, index + 1).filter((other) => other.name === name).length;
      const path = `/runs/${run.id}/artifacts/${encodeURIComponent(name)}?nth=${nth}`;
      const onclick = () => download(path, name).catch((/** @type {Error} */ error) => toast("bad", error.message));
      return h("button.artifact", { onclick }, icon("download"), h("bdi", null, name), h("small", null, bytes(size)));
    }),
  );
  return links.length > 0 && h("div.artifacts", null, links);
}

/** @type {Record<Finding, [Tone, string]>} */
export const FINDINGS = {
  approved: ["good", "approved"],
  rejected: ["warn", "sent back"],
  conflict: ["bad", "conflict"],
  check_failed: ["bad", "check failed"],
  secret: ["bad", "secret found"],
};

/** @param {Judgement} judgement */
export function judgementView({ finding, by, reason, output, at }) {
  return h(
    "div.entry",
    null,
    h("header", null, badge(...FINDINGS[finding]), h("b", null, by), when(at)),
    reason && prose(`reason ${by} ${at}`, reason, 600),
    output && h("pre.log-end", { tabindex: 0, role: "group", "aria-label": "The end of the check's output" }, output),
  );
}

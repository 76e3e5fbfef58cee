// The fleet: its profiles and what each is doing, the timeline, schedules, agents and locks.

import { h } from "./dom.js";
import { capital, clip, number, spend } from "./format.js";
import { healthBanner } from "./health.js";
import { hostsPanel } from "./hosts.js";
import { badge, fold, leftOut, meta, panel, pending, sentence, table, taskLink, when } from "./parts.js";
import { readProfiles, readStatus } from "./readings.js";
import { pauseButton } from "./reasons.js";
import { href } from "./route.js";
import { openRun } from "./runs.js";
import { schedulesPanel } from "./schedules.js";
import { read } from "./store.js";
import { timelinePanel } from "./timeline.js";

/** @import { Agent, Lock, Profile, Status } from "../types.js" */

const MOST_SEATS_DRAWN = 12;

export function fleet() {
  return [
    healthBanner(),
    hostsPanel(),
    profilesPanel(),
    timelinePanel({ compact: false }),
    schedulesPanel(),
    agentsPanel(),
    locksPanel(),
  ];
}

function profilesPanel() {
  const [status, profiles] = [readStatus().data, readProfiles()];
  if (!status || !profiles.data) return panel("Profiles", {}, pending(profiles));
  const pools = meta(...status.pools.map(({ name, running, seats }) => `pool ${name}: ${running} of ${seats} seats`));
  const rows = profiles.data.map((profile) => ({ key: profile.name, cells: profileCells(profile, status) }));
  const headings = ["Profile", "State", "Seats", "Ready", "Doing", "Spent today", ""];
  return panel(
    "Profiles",
    { count: rows.length, tools: pools },
    h("div.profiles", null, table("Profiles", headings, rows)),
  );
}

/** @param {Profile} profile */
function standing({ concurrency, paused, held_reason, error, running }) {
  if (concurrency === null) return badge("bad", "unusable");
  if (paused) return badge("warn", "paused");
  if (held_reason) return badge("warn", "held");
  if (error) return badge("warn", "outdated");
  return running ? badge("busy", "working") : badge("quiet", "idle");
}

/** @param {Status["runs"]} runs */
function newestRuns(runs) {
  return [runs.slice(-3).map((run) => openRun(run, { withActor: false })), leftOut(runs.length - 3)];
}

/** @param {Profile} profile */
function seats({ running, concurrency }) {
  const all = concurrency ?? 0;
  const drawn = Math.min(all, MOST_SEATS_DRAWN);
  const marks = Array.from({ length: drawn }, (_, seat) =>
    h("i", { class: seat < (running * drawn) / all && "taken" }),
  );
  return h("div.seats", null, `${running}/${all}`, h("span", { "aria-hidden": "true" }, marks));
}

/**
 * @param {Profile} profile
 * @param {Status} status
 */
function profileCells(profile, status) {
  const { name, held_reason, held_until, error } = profile;
  const runs = status.runs.filter((run) => run.actor === name).sort((a, b) => Number(a.parked) - Number(b.parked));
  const [shown, more] = fold(`runs of ${name}`, runs.length, 3);
  const log = h("a.button", { href: href(`workers/${name}`), "aria-label": `Log of ${name}` }, "Log");
  return [
    [
      h("a.name", { href: href("board", { profile: name }), "data-stop": true }, name),
      profile.description && h("p.remark", null, clip(profile.description, 100)),
    ],
    standing(profile),
    seats(profile),
    profile.ready > 0 && h("a", { href: href("board", { profile: name, state: "ready" }) }, number(profile.ready)),
    (held_reason || error || runs.length > 0) && [
      held_reason && h("p.hold", null, sentence(capital(held_reason)), held_until && ["; next try ", when(held_until)]),
      error && h("p.problem", null, sentence(error)),
      runs.slice(0, shown).map((run) => openRun(run, { withActor: false })),
      more,
    ],
    spend(profile.spent_today),
    // While the fleet is paused every profile is, and resuming one would do nothing that shows.
    h(
      "div.buttons",
      null,
      log,
      !status.paused && profile.concurrency !== null && pauseButton(profile.paused || Boolean(held_reason), name),
    ),
  ];
}

function agentsPanel() {
  /** @type {import("./store.js").Reading<Agent[]>} */
  const { data = [] } = read("/agents", { drifts: true });
  const agents = data.filter((agent) => agent.state !== "retired");
  const [shown, more] = fold("agents", agents.length, 25);
  const runs = readStatus().data?.runs ?? [];
  const rows = agents.slice(0, shown).map(({ name, state, capabilities, heartbeat_at }) => ({
    key: name,
    cells: [
      h("b", null, name),
      badge(state === "active" ? "good" : "warn", state),
      capabilities.join(", "),
      newestRuns(runs.filter((run) => run.actor === name)),
      when(heartbeat_at),
    ],
  }));
  const headings = ["Agent", "State", "Capabilities", "Doing", "Last heard"];
  return rows.length > 0 && panel("Agents", { count: agents.length }, table("Agents", headings, rows), more);
}

function locksPanel() {
  /** @type {import("./store.js").Reading<Lock[]>} */
  const { data: locks = [] } = read("/locks");
  const [shown, more] = fold("locks", locks.length, 25);
  const rows = locks.slice(0, shown).map(({ path, task, actor, acquired_at }) => ({
    key: `${task} ${path}`,
    cells: [h("code", null, path), taskLink(task), actor, when(acquired_at)],
  }));
  const headings = ["File", "Task", "Held by", "Taken"];
  return rows.length > 0 && panel("Locked files", { count: locks.length }, table("Locked files", headings, rows), more);
}

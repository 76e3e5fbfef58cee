// The profiles and the members, and what each is doing.

import { now } from "./api.js";
import { h } from "./dom.js";
import { capital, clip, number, spend } from "./format.js";
import { badge, fold, leftOut, meta, panel, pending, problem, sentence, table, tablePanel, when } from "./parts.js";
import { pauseButton, resumeButton } from "./pausing.js";
import { readMembers, readProfiles, readStatus } from "./readings.js";
import { href } from "./route.js";
import { openRun } from "./runs.js";

/** @import { Profile, Status } from "../types.js" */

const MOST_SEATS_DRAWN = 12;

/** @param {string} name */
const logLink = (name) => h("a.button", { href: href(`workers/${name}`), "aria-label": `Log of ${name}` }, "Log");

export function profilesPanel() {
  const [status, profiles] = [readStatus().data, readProfiles()];
  if (!status || !profiles.data) return panel("Profiles", {}, pending(profiles));
  const pools = meta(...status.pools.map(({ name, running, seats }) => `pool ${name}: ${running} of ${seats} seats`));
  const rows = profiles.data.map((profile) => ({ key: profile.name, cells: profileCells(profile, status) }));
  const headings = ["Profile", "State", "Seats", "Ready", "Doing", "Spent today", ""];
  return panel(
    "Profiles",
    { count: rows.length, tools: pools },
    h("div.profiles", null, table("Profiles", headings, rows)),
    problem(profiles),
  );
}

/** @param {Profile} profile */
function standing({ concurrency, paused, paused_by_name, held_reason, error, running }) {
  if (concurrency === null) return badge("bad", "unusable");
  const pause = paused_by_name ? badge("warn", "paused") : paused && badge("quiet", "fleet paused");
  if (paused || held_reason) return h("div.labels", null, pause, held_reason && badge("warn", "held"));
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
  // While it is paused nothing is tried, whatever the time.
  const nextTry =
    held_until &&
    !profile.paused &&
    (Date.parse(held_until) > now() ? ["; next try ", when(held_until)] : "; it may try again now");
  return [
    [
      h("a.name", { href: href("board", { profile: name }), "data-stop": true }, name),
      profile.description && h("p.remark", null, clip(profile.description, 100)),
    ],
    standing(profile),
    seats(profile),
    profile.ready > 0 && h("a", { href: href("board", { profile: name, state: "ready" }) }, number(profile.ready)),
    (held_reason || error || runs.length > 0) && [
      held_reason && h("p.hold", null, sentence(capital(held_reason)), nextTry),
      error && h("p.problem", null, sentence(error)),
      runs.slice(0, shown).map((run) => openRun(run, { withActor: false })),
      more,
    ],
    spend(profile.spent_today),
    h(
      "div.buttons",
      null,
      logLink(name),
      profile.concurrency !== null && [
        (profile.paused_by_name || held_reason) && resumeButton(name),
        !profile.paused_by_name && pauseButton(name),
      ],
    ),
  ];
}

export function membersPanel() {
  const { data, error } = readMembers();
  const runs = readStatus().data?.runs ?? [];
  const members = data?.filter(({ state, guest }) => state !== "retired" || guest);
  const headings = ["Member", "State", "Capabilities", "Doing", "Last heard", ""];
  return tablePanel(
    "Members",
    headings,
    { data: members, error },
    ({ name, state, guest, capabilities, heartbeat_at }) => ({
      key: name,
      cells: [
        h("b", null, name),
        guest ? badge("quiet", "not enrolled") : badge(state === "active" ? "good" : "warn", state),
        capabilities.join(", "),
        newestRuns(runs.filter((run) => run.actor === name)),
        when(heartbeat_at),
        h("div.buttons", null, logLink(name), !guest && (state === "paused" ? resumeButton(name) : pauseButton(name))),
      ],
    }),
  );
}

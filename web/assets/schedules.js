// The schedules, each with how its recent slots went.

import { write } from "./api.js";
import { h } from "./dom.js";
import { capital, count, date } from "./format.js";
import { actionButton } from "./forms.js";
import { STATE_TONES, badge, empty, fold, meta, panel, pending, sentence, table, when } from "./parts.js";
import { href } from "./route.js";
import { read } from "./store.js";

/** @import { Schedule, Slot } from "../types.js" */

/** @type {Record<Schedule["state"], import("./parts.js").Tone>} */
const TONES = { active: "good", paused: "warn", failing: "bad" };

export function schedulesPanel() {
  /** @type {import("./store.js").Reading<Schedule[]>} */
  const reading = read("/schedules");
  const schedules = reading.data;
  if (!schedules) return panel("Schedules", {}, pending(reading));
  if (schedules.length === 0) {
    return panel(
      "Schedules",
      {},
      empty("No schedules", "Add one with `drover schedule add backup --every 1h -- ./backup`."),
    );
  }
  const [shown, more] = fold("schedules", schedules.length, 25);
  const rows = schedules.slice(0, shown).map((schedule) => ({ key: schedule.name, cells: cells(schedule) }));
  const headings = ["Schedule", "State", "When", "Recent outcomes", "Next", ""];
  return panel("Schedules", { count: schedules.length }, table("Schedules", headings, rows), more);
}

/** @param {Schedule} schedule */
function cells({ name, state, title, cron, tz, every, next_at, recent, queued, skipped, error }) {
  /** @type {(label: string, verb: string, outcome: string) => import("./dom.js").Child} */
  const button = (label, verb, outcome) => {
    const act = async () => {
      await write(`/schedules/${encodeURIComponent(name)}/${verb}`);
      return `${name} is ${outcome}.`;
    };
    return actionButton(`${verb === "trigger" ? verb : "switch"} ${name}`, label, act, {
      "aria-label": `${label}: ${name}`,
    });
  };
  const slots = recent.toSorted((a, b) => a.at.localeCompare(b.at));
  return [
    [
      h("a.name", { href: href("board", { schedule: name }), "data-stop": true }, name),
      h("p.remark", { dir: "auto" }, title),
      error && h("p.problem", null, sentence(error)),
    ],
    badge(TONES[state], state),
    cron ? [h("code", null, cron), " ", h("span.muted", null, tz)] : every && `every ${every}`,
    [
      slots.length ? h("div.slots", null, slots.map(slotMark)) : h("span.muted", null, "None yet"),
      meta(skipped > 0 && `${count(skipped, "slot")} skipped`, queued.length > 0 && `${queued.length} queued`),
    ],
    next_at && when(next_at),
    h(
      "div.buttons",
      null,
      button("Run now", "trigger", "triggered"),
      state === "paused" ? button("Resume", "resume", "resumed") : button("Pause", "pause", "paused"),
    ),
  ];
}

/** @param {Slot} slot */
function slotMark({ at, tasks, outcome }) {
  const label = `${capital(outcome ?? "deleted")}, ${date(at)}`;
  const link = tasks.length > 0 && href(`tasks/${tasks[0]}`);
  return h(`a.slot.${outcome ? STATE_TONES[outcome] : "quiet"}`, {
    key: at,
    href: link,
    title: label,
    "aria-label": label,
  });
}

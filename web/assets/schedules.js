// The schedules, each with how its recent slots went.

import { request, withQuery, write } from "./api.js";
import { explanation, openForm } from "./dialog.js";
import { h } from "./dom.js";
import { capital, count, date } from "./format.js";
import { actionButton, opener } from "./forms.js";
import { STATE_TONES, badge, empty, meta, panel, pending, sentence, tablePanel, taskLinks, when } from "./parts.js";
import { href } from "./route.js";
import { read } from "./store.js";

/** @import { Schedule, Slot, Task, TaskPage } from "../types.js" */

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
  const headings = ["Schedule", "State", "When", "Recent outcomes", "Next", ""];
  return tablePanel("Schedules", headings, reading, (schedule) => ({ key: schedule.name, cells: cells(schedule) }));
}

/** What an extra slot does to one that is at work, and the button for that. */
const OVERLAPS = {
  replace: ["Whatever an earlier slot is still working on will be cancelled, and its worker stopped.", "Replace it"],
  queue: ["This slot will wait until the earlier one has ended.", "Queue it"],
  skip: [
    "This schedule skips a slot while an earlier one is at work. This one will run beside it all the same.",
    "Run it beside",
  ],
};

/** @param {Schedule} schedule */
function runNowButton({ name, overlap, recent, queued }) {
  const atWork = recent
    .filter(({ outcome }) => ["running", "ready", "waiting"].includes(outcome ?? ""))
    .flatMap((slot) => slot.tasks);
  const cancelled = async () => {
    const page = /** @type {TaskPage} */ (await request(withQuery("/tasks", { schedule: name, limit: 200 })));
    return page.tasks.filter((task) => task.cancelled_reason).map(({ id }) => id);
  };
  /** @returns {Promise<import("./forms.js").Outcome>} */
  const act = async () => {
    const before = overlap === "replace" ? await cancelled() : undefined;
    const [force, once] = [overlap === "skip" && atWork.length > 0, `${recent[0]?.at} ${queued}`];
    const [first] = /** @type {Task[]} */ (
      await write(`/schedules/${encodeURIComponent(name)}/trigger`, { force }, { once })
    );
    const text = first
      ? `${name} has published task ${first.id}.`
      : `${name} will publish this slot once the earlier tasks have ended.`;
    const replaced = before ? (await cancelled().catch(() => before)).filter((id) => !before.includes(id)) : [];
    const named = replaced.slice(0, 10).map((id) => `task ${id}`);
    return replaced.length > 0
      ? { tone: "warn", text: `${text} It cancelled ${count(replaced.length, "task")}: ${named.join(", ")}.` }
      : text;
  };
  const props = { "aria-label": `Run now: ${name}` };
  // A slot may begin between this drawing and the click, and only `replace` would harm it.
  if (!overlap || (overlap !== "replace" && atWork.length === 0))
    return actionButton(`trigger ${name}`, "Run now", act, props);
  const [warning, submit] = OVERLAPS[overlap];
  const confirm = () =>
    openForm(
      { title: `Run ${name} now?`, submit: atWork.length > 0 ? submit : "Run it", danger: overlap === "replace" },
      act,
      () => [
        atWork.length > 0 && h("p.caution", null, "An earlier slot is still at work: ", taskLinks(atWork), "."),
        explanation(warning),
      ],
    );
  return opener("Run now…", confirm, props);
}

/** @param {Schedule} schedule */
function cells(schedule) {
  const { name, state, title, cron, tz, every, next_at, last, recent, queued, skipped, error } = schedule;
  /** @type {(label: string, verb: string, outcome: string) => import("./dom.js").Child} */
  const button = (label, verb, outcome) => {
    const act = async () => {
      await write(`/schedules/${encodeURIComponent(name)}/${verb}`);
      return `${name} is ${outcome}.`;
    };
    return actionButton(`${verb} schedule ${name}`, label, act, {
      "aria-label": `${label}: ${name}`,
    });
  };
  const blocked = recent.filter((slot) => slot.outcome === "blocked").length;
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
      meta(
        last && `last: ${last.outcome ?? "deleted"}`,
        blocked > 0 && `${blocked} blocked`,
        skipped > 0 && `${count(skipped, "slot")} skipped`,
        queued.length > 0 && `${queued.length} queued`,
      ),
    ],
    next_at && when(next_at),
    h(
      "div.buttons",
      null,
      runNowButton(schedule),
      state === "paused" ? button("Resume", "resume", "resumed") : button("Pause", "pause", "paused"),
    ),
  ];
}

/** @param {Slot} slot */
function slotMark({ at, outcome, outcome_of }) {
  const label = `${capital(outcome ?? "deleted")}, ${date(at)}`;
  const link = outcome_of && href(`tasks/${outcome_of}`);
  return h(`a.slot.${outcome ? STATE_TONES[outcome] : "quiet"}`, {
    key: at,
    href: link,
    title: label,
    "aria-label": label,
  });
}

// Stepping through the events of the timeline's span, with each task as it stood at that instant.

import { h } from "./dom.js";
import { capital, dayAndTime, number } from "./format.js";
import { badge, empty, fold, pending, stateBadge, table, taskLink } from "./parts.js";
import { redraw } from "./redraw.js";
import { read } from "./store.js";

/** @import { Replay, ReplayedTask } from "../types.js" */

/** How many steps of which replay have been taken. @type {{replay?: Replay, since?: string, taken: number}} */
let position = { taken: 0 };

/** @param {string} since */
export function replayOf(since) {
  // It is read once, so that a step's number keeps its meaning.
  /** @type {import("./store.js").Reading<Replay>} */
  const reading = read(`/replay?since=${since}`, { fixed: true });
  const replay = reading.data;
  if (!replay) return { view: pending(reading) };
  const { steps, truncated } = replay;
  if (steps.length === 0) return { view: empty("Nothing happened in this span", "Choose a longer one.") };
  if (position.replay !== replay) {
    // A look at a task and back reads the span again.
    const left = position.since === since ? position.replay?.steps[position.taken - 1] : undefined;
    const same = steps.findIndex(({ at, task, kind }) => at === left?.at && task === left.task && kind === left.kind);
    position = { replay, since, taken: Math.max(same, 0) + 1 };
  }
  const { taken } = position;
  const step = steps[taken - 1];
  /** @param {number} to */
  const go = (to) => {
    position.taken = Math.min(Math.max(to, 1), steps.length);
    redraw();
  };
  const slider = h("input", {
    type: "range",
    min: 1,
    max: steps.length,
    "aria-label": "Step of the replay",
    oninput: (/** @type {{target: HTMLInputElement}} */ { target }) => go(target.valueAsNumber),
    updated: (element) => Reflect.set(element, "value", position.taken),
  });
  const latest = new Map(steps.slice(0, taken).map((one) => [one.task, one]));
  const tasks = replay.tasks.map((task) => ({ ...task, ...latest.get(task.id) }));
  const [shown, more] = fold("replay", tasks.length, 25);
  const rows = tasks
    .filter(({ id }, nth) => nth < shown || id === step.task)
    .map((task) => row(task, task.id === step.task));
  const omitted = truncated ? "The span has too much to replay, so this is its end. " : "";
  const view = h(
    "div.replay",
    { role: "group", "aria-label": "Replay", mounted: (element) => element.closest(".panel")?.scrollIntoView() },
    h(
      "div.scrubber",
      null,
      h("button", { onclick: () => go(position.taken - 1), "data-key": "," }, "Step back"),
      h("button", { onclick: () => go(position.taken + 1), "data-key": "." }, "Step on"),
      slider,
      h("span.muted", null, `${number(taken)} of ${number(steps.length)}`),
    ),
    h(
      "p.event.clamped",
      { "aria-live": "polite" },
      h("time", { datetime: step.at }, dayAndTime(step.at)),
      h(
        "b",
        null,
        ` #${step.task} ${capital(step.kind.replaceAll("_", " "))}`,
        step.run && `, run ${step.run} of ${step.actor}`,
      ),
      `: ${step.sentence}`,
    ),
    table("Tasks at this instant", ["Task", "State", "Held by", "Submitted by"], rows),
    more,
    h("p.muted", null, `${omitted}A task that had no event and no run is left out.`),
  );
  const [first, last, at] = [steps[0], steps[steps.length - 1], step].map((one) => Date.parse(one.at));
  return { view, times: { first, last, shown: at } };
}

/**
 * @param {ReplayedTask} task
 * @param {boolean} isTheSubject
 */
function row({ id, title, state, holders, results }, isTheSubject) {
  const names = holders.map(({ actor }) => h(`span.badge.${holders.length > 1 ? "warn" : "busy"}`, null, actor));
  const cells = [
    taskLink(id, title),
    state ? stateBadge(state) : badge("quiet", "not yet published"),
    names.length > 0 && h("div.labels", null, names),
    results.map(({ actor }) => actor).join(", "),
  ];
  return { key: id, cells, chosen: isTheSubject };
}

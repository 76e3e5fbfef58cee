// Which run's output a task's page shows, and in which form.

import { h } from "./dom.js";
import { segments } from "./parts.js";
import { readProfiles } from "./readings.js";
import { hrefWith, route } from "./route.js";
import { logPanel, runBeingRead } from "./run-log.js";
import { steerForm, transcriptBeingRead, transcriptPanel } from "./transcript.js";

/** @import { Run, TaskDetail } from "../types.js" */

/** The run that the address named when the output was last brought into view. @type {string | undefined} */
let revealed;

/**
 * The run that the address names, or else the one that is being read, or else the latest.
 * @param {TaskDetail} task
 */
export function chosenRun({ runs }) {
  const wanted = [Number(route().query.run), runBeingRead(), transcriptBeingRead()];
  return wanted.map((id) => runs.find((run) => run.id === id)).find(Boolean) ?? runs.at(-1);
}

/**
 * @param {TaskDetail} task
 * @param {Run | undefined} run
 */
export function outputPanel(task, run) {
  const { run: asked, output } = route().query;
  const profiles = readProfiles().data ?? [];
  const hasTranscript = run && (run.conversation || profiles.some((it) => it.name === run.actor && it.transcript));
  const asTranscript = hasTranscript && output !== "log";
  const newest = task.runs.at(-1);
  const choices = [
    newest &&
      run !== newest &&
      h("a.button", { href: hrefWith({ run: newest.id }) }, `Go to run ${newest.id}, the latest`),
    hasTranscript &&
      segments("Form of the output", [
        { text: "Transcript", href: hrefWith({ output: null }), chosen: Boolean(asTranscript) },
        { text: "Log", href: hrefWith({ output: "log" }), chosen: !asTranscript },
      ]),
  ];
  const isAnothers = asked && asked !== String(run?.id);
  /** @param {HTMLElement} element */
  const updated = (element) => {
    if (element.querySelector(".loading")) return;
    if (asked && asked !== revealed) element.scrollIntoView({ block: "nearest" });
    revealed = asked;
  };
  return h(
    "div.stack",
    { updated, class: "output" },
    isAnothers && h("p.caution", null, `This task has no run ${asked.slice(0, 20)}.`, run && ` This is run ${run.id}.`),
    asTranscript ? transcriptPanel(task, run, choices) : [logPanel(run, choices), steerForm(task, run)],
  );
}

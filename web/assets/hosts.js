// The hosts of a shared board.

import { write } from "./api.js";
import { h } from "./dom.js";
import { actionButton } from "./forms.js";
import { badge, tablePanel, when } from "./parts.js";
import { readStatus } from "./readings.js";

/** @import { Tone } from "./parts.js" */
/** @import { Host } from "../types.js" */

/** @type {Record<Host["state"], Tone>} */
const TONES = { up: "good", draining: "warn", silent: "warn", lost: "bad", stopped: "quiet" };

/** @param {Host} host */
export const isPresent = ({ state }) => state === "up" || state === "draining";

/** @param {Host} host */
function drainButton({ id, name, drained }) {
  const verb = drained ? "Resume" : "Drain";
  const act = async () => {
    await write(`/hosts/${id}/${verb.toLowerCase()}`, {});
    return `${name} ${drained ? "takes tasks again" : "takes no new task"}.`;
  };
  return actionButton(`${verb} ${id}`, verb, act, { "aria-label": `${verb} host ${name}` });
}

export function hostsPanel() {
  const headings = ["Host", "State", "Workers", "Profiles", "Last heard", ""];
  return tablePanel("Hosts", headings, { data: readStatus().data?.hosts }, (host) => ({
    key: host.id,
    cells: [
      [h("b", { title: host.id }, host.name), host.here && h("p.remark", null, "serves this page")],
      badge(TONES[host.state], host.state),
      `${host.running}/${host.max_workers}`,
      h("p", null, host.profiles.join(", ")),
      when(host.seen_at),
      h("div.buttons", null, drainButton(host)),
    ],
  }));
}

// The connections that sandboxes have refused.

import { h } from "./dom.js";
import { number } from "./format.js";
import { fold, panel, sentence, tablePanel, taskLinks, when } from "./parts.js";
import { readRecentEvents } from "./readings.js";

/** @import { Run } from "../types.js" */

/** @param {string} profile */
const howToAllow = (profile) =>
  sentence(`To allow a host, add it to \`sandbox.network\` in \`profiles/${profile}.toml\`.`);

export function denialsPanel() {
  const { data, error } = readRecentEvents("network_denied", "7d");
  const groups = Map.groupBy(data?.events ?? [], (event) => `${event.data.profile} ${event.data.host}`);
  const tools = h(
    "span.muted",
    null,
    data?.truncated ? `The latest ${number(data.events.length)}` : "In the last 7 days",
  );
  const row = (/** @type {import("../types.js").TitledEvent[]} */ events) => {
    const [host, profile] = [String(events[0].data.host), String(events[0].data.profile)];
    const tasks = [...new Set(events.flatMap((event) => event.task ?? []))];
    return { key: `${profile} ${host}`, cells: [h("code", null, host), profile, taskLinks(tasks), when(events[0].at)] };
  };
  const footer = h("footer", null, h("span.muted", null, howToAllow("NAME")));
  const reading = { data: [...groups.values()], error };
  return tablePanel("Refused by a sandbox", ["Host", "Profile", "Tasks", "Last"], reading, row, { tools, footer });
}

/** @param {Run | undefined} run */
export function runDenialsPanel(run) {
  const denied = run?.network_denied ?? [];
  const [shown, more] = fold(`denials ${run?.id}`, denied.length, 10);
  const hosts = denied.slice(0, shown).map(({ host }) => h("code", null, host));
  return (
    denied.length > 0 &&
    panel(
      "Refused by its sandbox",
      { count: denied.length, tools: h("span.muted", null, `run ${run?.id}`) },
      h("div.item", null, h("div.labels", null, hosts), more, h("p.muted", null, howToAllow(denied[0].profile))),
    )
  );
}

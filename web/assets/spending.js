// What everybody has spent, by the days that budgets are counted in.

import { h } from "./dom.js";
import { date, dollars, spend, tokenCount } from "./format.js";
import { tablePanel, when } from "./parts.js";
import { read } from "./store.js";

/** @import { Spend, Spender, Spending } from "../types.js" */

const DAY = new Intl.DateTimeFormat(undefined, { weekday: "short", day: "numeric", month: "short", timeZone: "UTC" });
const KINDS = { profile: "", member: "a member", deleted_profile: "a deleted profile" };

/** @param {Spend} spent */
const amount = ({ tokens, cost_usd }) =>
  (cost_usd > 0 || tokens > 0) && [
    cost_usd > 0 && dollars(cost_usd),
    tokens > 0 && h("p.remark", null, tokenCount(tokens)),
  ];

/** @param {Spender} spender */
function budget({ daily_budget: { usd, tokens }, forgiven }) {
  const limits = [typeof usd === "number" && dollars(usd), typeof tokens === "number" && tokenCount(tokens)].filter(
    Boolean,
  );
  const extra = spend(forgiven) && h("p.remark", null, `on top of ${spend(forgiven)}, since it was resumed`);
  return limits.length > 0 && [limits.join(" · "), extra];
}

export function spendingPanel() {
  // Midnight comes with no event.
  /** @type {import("./store.js").Reading<Spending>} */
  const { data, error } = read("/spending", { drifts: true });
  const { days = [], total = [], spenders = [], resets_at } = data ?? {};
  const shown = days.flatMap((_, day) => (day === 0 || spend(total[day]) ? day : []));
  const rows = spenders.map((spender) => {
    const name = [h("b", null, spender.name), KINDS[spender.kind] && h("p.remark", null, KINDS[spender.kind])];
    return { key: spender.name, cells: [name, budget(spender), ...shown.map((day) => amount(spender.spent[day]))] };
  });
  const sum = {
    key: "",
    cells: [h("b", null, "Total"), null, ...shown.map((day) => h("b", null, amount(total[day]) || "Nothing"))],
  };
  const headings = [
    "Who",
    "Daily budget",
    ...shown.map((day) => (day === 0 ? "Today" : DAY.format(new Date(days[day])))),
  ];
  const tools =
    resets_at && h("span.muted", null, "Days are in UTC. The next starts ", when(resets_at), `, at ${date(resets_at)}`);
  return tablePanel("Spending", headings, { data: rows, error }, (row) => row, { tools, last: sum });
}

// "Needs you": the operator's inbox, a page at a time.

import { write } from "./api.js";
import { decision } from "./decision.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { actionButton } from "./forms.js";
import { badge, empty, meta, panel, pending, prose, taskLink, when } from "./parts.js";
import { readInbox, readTask, unlistedCount, waitingCount, waitingItems } from "./readings.js";
import { hrefWith, route } from "./route.js";

/** @import { InboxItem } from "../types.js" */

/** Each item costs a request or two. */
const PAGE = 10;

/** @type {Record<InboxItem["kind"], [import("./parts.js").Tone, string]>} */
const KINDS = {
  question: ["warn", "question"],
  proposal: ["warn", "proposal"],
  review: ["ask", "review"],
  landing: ["bad", "merge queue"],
  blocked: ["bad", "blocked"],
  message: ["quiet", "message"],
  message_expired: ["quiet", "undelivered"],
  left_out: ["quiet", "left out"],
};

/** @param {InboxItem} item */
const nameOf = (item) => `${item.kind}-${item.id}`;

export function inboxPanel() {
  const items = waitingItems();
  if (!items) return panel("Needs you", {}, pending(readInbox()));
  if (items.length === 0) {
    const advice = "Questions from workers, blocked tasks and results to review appear here as they come.";
    return panel("Needs you", {}, empty("Nothing needs you", advice));
  }
  const pages = Math.ceil(items.length / PAGE);
  const page = Math.min(Math.max(parseInt(route().query.page ?? "") || 1, 1), pages);
  // Newer items must not push away the one that is being answered.
  const inUse = document.activeElement?.closest(".item")?.id;
  const shown = items.filter((item, index) => Math.floor(index / PAGE) === page - 1 || nameOf(item) === inUse);
  const pager = h(
    "footer",
    null,
    h("span.muted", null, `Page ${page} of ${number(pages)}`),
    unlistedCount() > 0 && h("span.muted", null, `${number(unlistedCount())} older are left out`),
    page > 1 && h("a.button", { href: hrefWith({ page: page - 1 }) }, "Previous"),
    page < pages && h("a.button", { href: hrefWith({ page: page + 1 }) }, "Next"),
  );
  return panel("Needs you", { count: waitingCount() }, shown.map(itemView), pages > 1 && pager);
}

/** @param {InboxItem} item */
function itemView(item) {
  const name = nameOf(item);
  const props = { key: name, id: name, tabindex: -1, "data-stop": true, "aria-label": `${item.kind} ${item.id}` };
  const kind = badge(...KINDS[item.kind]);
  if (item.task === null) {
    const acknowledge = actionButton(`ack ${item.id}`, "Acknowledge", async () => {
      await write(`/messages/${item.id}/ack`);
      return "The message is acknowledged.";
    });
    const header = h("header", null, kind, h("h3", null, `From ${item.from}`));
    return h("article.item", props, header, prose(name, item.text, 1000), h("div.buttons", null, acknowledge));
  }
  const task = readTask(item.task).data;
  const since = item.kind === "question" ? task?.questions.at(-1)?.asked_at : task?.runs.at(-1)?.ended_at;
  return h(
    "article.item",
    props,
    h("header", null, kind, h("h3", null, taskLink(item.task, task?.title)), meta(item.from, since && when(since))),
    item.kind === "landing" && prose(name, item.text, 1000),
    task ? decision(task) : h("p.muted.loading", null, "Loading…"),
  );
}

// "Needs you": the operator's inbox, a page at a time.

import { write } from "./api.js";
import { groupsInUse, steadyCards } from "./cards.js";
import { matters } from "./decision.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { actionButton } from "./forms.js";
import { badge, empty, forgeLink, meta, panel, pending, prose, taskLink, when } from "./parts.js";
import { isInboxUnknown, readInbox, readTask, unlistedCount, waitingCount, waitingItems } from "./readings.js";
import { href, hrefWith, route } from "./route.js";

/** @import { Card } from "./cards.js" */
/** @import { Child } from "./dom.js" */
/** @import { InboxItem } from "../types.js" */

/** Each item costs a request or two. */
const PAGE = 10;

/** @type {Record<InboxItem["kind"], [import("./parts.js").Tone, string]>} */
const KINDS = {
  question: ["warn", "question"],
  proposal: ["warn", "proposal"],
  review: ["ask", "review"],
  landing: ["bad", "merge queue"],
  pull_request: ["ask", "pull request"],
  blocked: ["bad", "blocked"],
  message: ["quiet", "message"],
  message_expired: ["quiet", "undelivered"],
  left_out: ["quiet", "left out"],
};

/** @param {InboxItem} item */
const groupOf = ({ kind, task, id }) => (task === null || kind === "landing" ? `${kind} ${id}` : `task ${task}`);

export function inboxPanel() {
  const items = waitingItems();
  if (!items) return panel("Needs you", {}, pending(readInbox()));
  const pages = Math.max(1, Math.ceil(items.length / PAGE));
  const page = Math.min(Math.max(parseInt(route().query.page ?? "") || 1, 1), pages);
  const name = `inbox ${route().query.page}`;
  const inUse = groupsInUse(name);
  const shown = items.filter((item, index) => Math.floor(index / PAGE) === page - 1 || inUse.has(groupOf(item)));
  const cards = [...new Map(shown.map((item) => [groupOf(item), item])).values()].flatMap(cardsOf);
  /** @type {(text: string, page: number) => Child} */
  const turn = (text, page) => h("a.button", { href: hrefWith({ page }), "data-to-top": true }, text);
  const pager = h(
    "footer",
    null,
    h("span.muted", null, `Page ${page} of ${number(pages)}`),
    unlistedCount() > 0 && h("span.muted", null, `${number(unlistedCount())} older are left out`),
    page > 1 && turn("Previous", page - 1),
    page < pages && turn("Next", page + 1),
  );
  const none = isInboxUnknown()
    ? empty("What needs you is not known", "The page cannot read it just now, and keeps trying.")
    : empty(
        "Nothing needs you",
        "Questions from workers, blocked tasks and results to review appear here as they come.",
      );
  const list = steadyCards(name, cards) || (items.length > 0 ? pending({}) : none);
  return panel("Needs you", { count: waitingCount() }, list, pages > 1 && pager);
}

/**
 * @param {Pick<InboxItem, "kind" | "from"> & {at?: string | null}} about
 * @param {Child} title
 */
const header = ({ kind, from, at }, title) =>
  h("header", null, badge(...KINDS[kind]), h("h3", null, title), meta(from, at && when(at)));

/**
 * @param {InboxItem} item
 * @returns {Card[]}
 */
function cardsOf(item) {
  const [group, id] = [groupOf(item), item.task];
  /** @type {(title: Child, control: Child) => Card[]} */
  const plain = (title, control) => {
    const body = () => [prose(group, item.text, 1000), h("div.buttons", null, control)];
    return [{ key: `the ${group}`, group, label: group, header: () => header({ ...item, from: null }, title), body }];
  };
  if (id === null) {
    const acknowledge = actionButton(`ack ${item.id}`, "Acknowledge", async () => {
      await write(`/messages/${item.id}/ack`);
      return `The message from ${item.from} is acknowledged.`;
    });
    return plain(`From ${item.from}`, acknowledge);
  }
  if (item.kind === "pull_request") return plain(taskLink(id), forgeLink(readTask(id).data?.pull_request, "button"));
  if (item.kind === "landing") return plain(taskLink(id), h("a.button", { href: href("landing") }, "See the queue"));
  const reading = readTask(id);
  const task = reading.data;
  if (!task)
    return [
      { key: group, group, label: "Loading", header: () => header(item, taskLink(id)), body: () => pending(reading) },
    ];
  return matters(task).map((matter) => ({ ...matter, header: () => header(matter, taskLink(id, task.title)) }));
}

// What surrounds every view: the bar at the top, and word of what the page cannot read.

import { now } from "./api.js";
import { connect, connection } from "./connection.js";
import { h } from "./dom.js";
import { capital, date, number } from "./format.js";
import { health } from "./health.js";
import { openShortcuts } from "./keys.js";
import { dot, icon, sentence } from "./parts.js";
import { waitingCount } from "./readings.js";
import { reviewQueue } from "./review.js";
import { href } from "./route.js";
import { outdatedReadings, refreshAll } from "./store.js";
import { openNewTask } from "./task-form.js";
import { switchTheme } from "./theme.js";

/** @param {string} section The path of the tab that the view belongs to. */
export function topBar(section) {
  const [waiting, reviews] = [waitingCount() ?? 0, reviewQueue()?.length ?? 0];
  const { tone, word } = health();
  /** @type {(path: string, ...content: import("./dom.js").Child[]) => import("./dom.js").Child} */
  const tab = (path, ...content) => h("a", { href: href(path), "aria-current": path === section && "page" }, content);
  /** @type {(name: "theme" | "keys", label: string, onclick: () => void) => import("./dom.js").Child} */
  const tool = (name, label, onclick) =>
    h(`button.bare.${name}`, { onclick, title: label, "aria-label": label }, icon(name));
  return h(
    "header.top",
    null,
    h("button.skip", { onclick: () => document.querySelector("main")?.focus() }, "Skip to the content"),
    h("a.brand", { href: href("") }, h("img", { src: "/assets/icon.svg", alt: "" }), "drover"),
    h(
      "nav",
      { "aria-label": "Views" },
      tab("", "Overview", waiting > 0 && [" ", h("span.count.urgent", null, number(waiting))]),
      tab("board", "Board"),
      tab("fleet", "Fleet"),
      tab("review", "Review", reviews > 0 && [" ", h("span.count", null, number(reviews))]),
      tab("landing", "Landing"),
      tab("report", "Report"),
    ),
    h("a.pulse", { href: href("fleet") }, dot(tone), word),
    tool("keys", "Keyboard shortcuts", openShortcuts),
    tool("theme", "Switch between light and dark", switchTheme),
    h("button.new", { onclick: openNewTask, "aria-label": "New task" }, icon("plus"), h("span", null, "New task")),
  );
}

/** A server that is restarted is back sooner than this. */
const LONG_OUTAGE = 10_000;

/**
 * @param {string} title
 * @param {import("./dom.js").Child} text
 * @param {() => void} onclick
 */
const notice = (title, text, onclick) =>
  h(
    "div.offline",
    { role: "alert" },
    h("p", null, h("b", null, title), " ", text),
    h("button", { onclick }, "Try now"),
  );

/** It is called after the view has been described, and so knows what that has read. */
export function notices() {
  if (connection.state === "lost") {
    const advice = `Nothing answers at ${location.host}. Start \`drover web\` again, and if it prints another address, open that.`;
    const text = now() - connection.heardAt > LONG_OUTAGE ? sentence(advice) : "Reconnecting…";
    return notice("Connection lost.", [`This is how things stood at ${date(connection.heardAt)}. `, text], connect);
  }
  const error = outdatedReadings()[0]?.error;
  return error && notice("Part of this page is out of date.", sentence(capital(error.message)), refreshAll);
}

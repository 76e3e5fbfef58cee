// What surrounds every view: the bar at the top, and word of a lost connection.

import { connect, connection } from "./connection.js";
import { h } from "./dom.js";
import { date, number } from "./format.js";
import { health } from "./health.js";
import { openShortcuts } from "./keys.js";
import { dot, icon } from "./parts.js";
import { waitingCount } from "./readings.js";
import { href } from "./route.js";
import { openNewTask } from "./task-form.js";
import { switchTheme } from "./theme.js";

/** @param {string} section The path of the tab that the view belongs to. */
export function topBar(section) {
  const waiting = waitingCount() ?? 0;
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
    ),
    h("a.pulse", { href: href("fleet") }, dot(tone), word),
    tool("keys", "Keyboard shortcuts", openShortcuts),
    tool("theme", "Switch between light and dark", switchTheme),
    h("button.new", { onclick: openNewTask, "aria-label": "New task" }, icon("plus"), h("span", null, "New task")),
  );
}

export function connectionNotice() {
  return (
    connection.state === "lost" &&
    h(
      "div.offline",
      { role: "alert" },
      h(
        "p",
        null,
        h("b", null, "Connection lost. "),
        `This is how things stood at ${date(connection.heardAt)}. Reconnecting…`,
      ),
      h("button", { onclick: connect }, "Try now"),
    )
  );
}

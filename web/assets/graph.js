// A picture of the tasks that one comes after, and of those that come after it.

import { h } from "./dom.js";
import { STATE_TONES, dot, panel } from "./parts.js";
import { href } from "./route.js";
import { read } from "./store.js";

/** @import { Graph } from "../types.js" */

const NODE = { width: 160, height: 48 };
const GAP = { x: 38, y: 12 };

/**
 * Puts each task one column past its furthest prerequisite, and near the mean height of them all.
 * @param {Graph} graph
 */
function layOut({ nodes, edges }) {
  /** @type {Map<number, number[]>} */
  const prerequisites = new Map(nodes.map(({ id }) => [id, []]));
  for (const [before, after] of edges) if (prerequisites.has(before)) prerequisites.get(after)?.push(before);
  /** @type {Map<number, {column: number, row: number}>} */
  const cells = new Map();
  /** @param {number} id */
  const before = (id) => prerequisites.get(id) ?? [];
  /** @param {number} id */
  const pull = (id) =>
    before(id).reduce((sum, other) => sum + (cells.get(other)?.row ?? 0), 0) / (before(id).length || 1);
  let [columns, rows] = [0, 0];
  for (; ; columns++) {
    const free = [...prerequisites.keys()].filter(
      (id) => !cells.has(id) && before(id).every((other) => cells.has(other)),
    );
    if (free.length === 0) break;
    free.sort((a, b) => pull(a) - pull(b) || a - b);
    free.forEach((id, index) => cells.set(id, { column: columns, row: index - (free.length - 1) / 2 }));
    rows = Math.max(rows, free.length);
  }
  /** @param {number} id */
  const corner = (id) => {
    const { column, row } = cells.get(id) ?? { column: 0, row: 0 };
    return { x: column * (NODE.width + GAP.x), y: (row + (rows - 1) / 2) * (NODE.height + GAP.y) };
  };
  return { corner, width: columns * (NODE.width + GAP.x) - GAP.x, height: rows * (NODE.height + GAP.y) - GAP.y };
}

/** @param {number} task */
export function graphPanel(task) {
  /** @type {import("./store.js").Reading<Graph>} */
  const { data: graph } = read(`/tasks/${task}/graph`);
  if (!graph || graph.nodes.length < 2) return null;
  const { corner, width, height } = layOut(graph);
  const arrows = graph.edges.map(([before, after]) => {
    const [from, to] = [corner(before), corner(after)];
    const [x1, y1, x2, y2] = [from.x + NODE.width, from.y + NODE.height / 2, to.x - 2, to.y + NODE.height / 2];
    const bend = x2 - GAP.x + 2;
    const curve = `M${x1} ${y1}H${bend}C${bend + 22} ${y1} ${x2 - 26} ${y2} ${x2 - 5} ${y2}H${x2}`;
    return h("path", { d: `${curve}m-4 -4l4 4l-4 4`, class: (before === task || after === task) && "near" });
  });
  const boxes = graph.nodes.map(({ id, title, state }) => {
    const { x, y } = corner(id);
    const style = { left: `${x}px`, top: `${y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` };
    return h(
      "a.node",
      { key: id, href: href(`tasks/${id}`), title, style, "aria-current": id === task && "true" },
      h("bdi", null, title),
      h("small", null, dot(STATE_TONES[state]), `#${id} ${state}`),
    );
  });
  /** @param {HTMLElement} frame */
  const mounted = (frame) => {
    const { x, y } = corner(task);
    frame.scrollTo(x + (NODE.width - frame.clientWidth) / 2, y + (NODE.height - frame.clientHeight) / 2);
  };
  const lines = h("svg", { width, height, "aria-hidden": "true" }, arrows);
  return panel(
    "Dependencies",
    { tools: graph.truncated && h("span.muted", null, `The nearest ${graph.nodes.length} tasks`) },
    h("div.graph", { mounted }, h("div", { style: { width: `${width}px`, height: `${height}px` } }, lines, boxes)),
  );
}

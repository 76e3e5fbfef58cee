// A picture of the tasks that one comes after, and of those that come after it.

import { h } from "./dom.js";
import { STATE_TONES, dot, panel, pending } from "./parts.js";
import { href } from "./route.js";
import { read } from "./store.js";

/** @import { Graph } from "../types.js" */

const NODE = { width: 160, height: 48 };
const GAP = { x: 38, y: 12 };
/** As in task.css. */
const FRAME_HEIGHT = 380;

/** The room that an arrow takes where it passes through a column. */
const PASSAGE = 4;

/** A box, or an arrow's way between the boxes of a column. @typedef {{height: number, before: Cell[], column: number, y: number, rank: number}} Cell */

/**
 * Puts each task one column past its furthest prerequisite, and near the mean height of them all. An arrow that spans
 * columns gets a place in each, so it goes round the boxes.
 * @param {Graph} graph
 */
function layOut({ nodes, edges }) {
  /** @type {Map<number, Cell>} */
  const boxes = new Map(
    nodes.map(({ id, state }) => [
      id,
      { height: NODE.height, before: [], column: 0, y: 0, rank: Number(state === "done") },
    ]),
  );
  /** @param {number} id */
  const box = (id) => /** @type {Cell} */ (boxes.get(id));
  for (let moved = true, rounds = 0; moved && rounds < nodes.length; rounds++) {
    moved =
      edges.filter(([from, to]) => box(to).column <= box(from).column && (box(to).column = box(from).column + 1))
        .length > 0;
  }
  const cells = [...boxes.values()];
  /** Arrows from one task share their way. @type {Map<string, Cell>} */
  const passages = new Map();
  const routes = edges.map(([from, to]) => {
    const route = [box(from)];
    for (let column = box(from).column + 1; column < box(to).column; column++) {
      const passage = passages.get(`${from} ${column}`) ?? {
        height: PASSAGE,
        before: route.slice(-1),
        column,
        y: 0,
        rank: 2,
      };
      passages.set(`${from} ${column}`, passage);
      route.push(passage);
    }
    box(to).before.push(...route.slice(-1));
    return [...route, box(to)];
  });
  const columns = [...Map.groupBy([...cells, ...passages.values()], (cell) => cell.column)].sort(([a], [b]) => a - b);
  /** @param {Cell[]} column */
  const heightOf = (column) => column.reduce((sum, cell) => sum + cell.height + GAP.y, -GAP.y);
  const height = Math.max(...columns.map(([, column]) => heightOf(column)));
  /** @param {Cell} cell */
  const pull = ({ before }) => before.reduce((sum, other) => sum + other.y, 0) / (before.length || 1);
  for (const [, column] of columns) {
    // A tall graph is read from its top, where the tasks that are not done are.
    let top = height > FRAME_HEIGHT ? 0 : (height - heightOf(column)) / 2;
    for (const cell of column.sort((a, b) => pull(a) - pull(b) || a.rank - b.rank)) {
      cell.y = top + cell.height / 2;
      top += cell.height + GAP.y;
    }
  }
  /** @param {number} id */
  const corner = (id) => ({ x: left(box(id)), y: box(id).y - NODE.height / 2 });
  return { corner, routes, width: columns.length * (NODE.width + GAP.x) - GAP.x, height };
}

/** @param {Cell} cell */
const left = ({ column }) => column * (NODE.width + GAP.x);

/** @param {Cell[]} route */
function arrow([first, ...rest]) {
  const bends = rest.map((cell, nth) => {
    const [x, from] = [left(cell), rest[nth - 1] ?? first];
    return `H${x - GAP.x}C${x - GAP.x + 22} ${from.y} ${x - 28} ${cell.y} ${x - 7} ${cell.y}H${x - 2}`;
  });
  return `M${left(first) + NODE.width} ${first.y}${bends.join("")}m-4 -4l4 4l-4 4`;
}

/** @param {number} task */
export function graphPanel(task) {
  /** @type {import("./store.js").Reading<Graph>} */
  const reading = read(`/tasks/${task}/graph`);
  const graph = reading.data;
  if (!graph || graph.nodes.length < 2) return reading.error && panel("Dependencies", {}, pending(reading));
  const { corner, routes, width, height } = layOut(graph);
  const arrows = routes.map((route, nth) =>
    h("path", { d: arrow(route), class: graph.edges[nth].includes(task) && "near" }),
  );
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
    {
      tools:
        graph.truncated && h("span.muted", null, `Only the nearest ${graph.nodes.length} tasks, the unfinished first`),
    },
    h("div.graph", { mounted }, h("div", { style: { width: `${width}px`, height: `${height}px` } }, lines, boxes)),
  );
}

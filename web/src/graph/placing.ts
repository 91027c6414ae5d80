/** Placing the nodes of one list, from top to bottom. */

import dagre from "@dagrejs/dagre";
import type { Ends } from "./model";

export interface Point {
  x: number;
  y: number;
}
export interface Size {
  width: number;
  height: number;
}
export type Box = Point & Size;
export type Link = Ends & { id: string; label: Size };

export interface Placed extends Size {
  boxes: Map<string, Box>;
  /** For a link, the points that it passes on its way. Its label stands on the middle one. */
  bends: Map<string, Point[]>;
}

const GAP = { x: 20, y: 56 };
/** dagre's time grows faster than the square of the size. Beyond this, plain rows do. */
const MOST_FOR_DAGRE = 200;
const MOST_IN_A_ROW = 12;

export function place(sizes: Map<string, Size>, links: Link[]): Placed {
  return sizes.size + links.length <= MOST_FOR_DAGRE ? untangled(sizes, links) : rows(sizes, links);
}

function untangled(sizes: Map<string, Size>, links: Link[]): Placed {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ nodesep: GAP.x, ranksep: GAP.y, edgesep: 8 });
  // dagre keeps nodes in a plain object, where an id such as "constructor" would go wrong.
  const key = (id: string) => `n${id}`;
  for (const [id, size] of sizes) graph.setNode(key(id), { ...size });
  for (const { source, target, label } of links)
    graph.setEdge(key(source), key(target), { ...label, labelpos: "c" });
  dagre.layout(graph);
  const placed: Placed = { width: 0, height: 0, boxes: new Map(), bends: new Map() };
  for (const [id, size] of sizes) {
    const { x, y } = graph.node(key(id)) as Point;
    placed.boxes.set(id, { ...size, x: x - size.width / 2, y: y - size.height / 2 });
  }
  for (const { id, source, target } of links) {
    const { points } = graph.edge(key(source), key(target)) as { points: Point[] };
    placed.bends.set(id, points.slice(1, -1));
  }
  const { width, height } = graph.graph() as Size;
  return sizes.size ? { ...placed, width, height } : placed;
}

function rows(sizes: Map<string, Size>, links: Link[]): Placed {
  const depth = depths([...sizes.keys()], links);
  const layers = [...Map.groupBy([...sizes], ([id]) => depth.get(id) ?? 0)].sort(
    ([a], [b]) => a - b,
  );
  const lines = layers.flatMap(([, layer]) => [
    ...Map.groupBy([...layer.entries()], ([index]) => Math.floor(index / MOST_IN_A_ROW)).values(),
  ]);
  const widths = lines.map((line) =>
    line.reduce((sum, [, [, size]]) => sum + size.width + GAP.x, -GAP.x),
  );
  const width = widths.reduce((a, b) => Math.max(a, b), 0);
  const boxes = new Map<string, Box>();
  const lineOf = new Map<string, number>();
  let y = 0;
  lines.forEach((line, index) => {
    let x = (width - (widths[index] ?? 0)) / 2;
    let height = 0;
    for (const [, [id, size]] of line) {
      boxes.set(id, { ...size, x, y });
      lineOf.set(id, index);
      x += size.width + GAP.x;
      height = Math.max(height, size.height);
    }
    y += height + GAP.y;
  });
  // A link that passes rows runs between two columns, where it shares one line with many others.
  const bends = new Map<string, Point[]>();
  for (const { id, source, target } of links) {
    const from = boxes.get(source);
    const to = boxes.get(target);
    const [first = 0, last = 0] = [lineOf.get(source), lineOf.get(target)];
    if (!from || !to || last - first < 2) continue;
    // Two lanes, or the links that leave a column would seem to join those that enter it.
    const gathers = (widths[first] ?? 0) > (widths[last] ?? 0);
    const x = gathers ? from.x + from.width + GAP.x / 3 : to.x - GAP.x / 3;
    bends.set(id, [
      { x, y: from.y + from.height + GAP.y / 2 },
      { x, y: to.y - GAP.y / 2 },
    ]);
  }
  return { width, height: y - GAP.y, boxes, bends };
}

/** The longest way to each node. A cycle is entered at its first node that has been reached. */
function depths(ids: string[], links: Link[]): Map<string, number> {
  const leaving = Map.groupBy(links, (link) => link.source);
  const entering = Map.groupBy(links, (link) => link.target);
  const waiting = new Map(ids.map((id) => [id, entering.get(id)?.length ?? 0]));
  const depth = new Map<string, number>();
  const ready = ids.filter((id) => !entering.has(id));
  while (waiting.size) {
    const left = () => [...waiting.keys()];
    const id = ready.pop() ?? left().find((each) => depth.has(each)) ?? left()[0] ?? "";
    waiting.delete(id);
    for (const { target } of leaving.get(id) ?? []) {
      const count = waiting.get(target);
      if (count === undefined) continue;
      depth.set(target, Math.max(depth.get(target) ?? 0, (depth.get(id) ?? 0) + 1));
      waiting.set(target, count - 1);
      if (count === 1) ready.push(target);
    }
  }
  return depth;
}

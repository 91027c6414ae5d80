/** Where every node and edge of a graph stands, nested ones included. */

import { type Graph, type GraphEdge, edgeId } from "./model";
import { type Box, type Placed, type Point, type Size, place } from "./placing";

export interface Route {
  path: string;
  middle: Point;
  /** The transform that puts an arrow at its end. */
  tip: string;
}

export interface Layout extends Size {
  boxes: Map<string, Box>;
  routes: Map<string, Route>;
}

export const NODE: Size = { width: 176, height: 46 };
const PADDING = 18;
const LONGEST_LINE = 16;
export const LINE_HEIGHT = 13;

/** At most two short lines, since wide labels push the nodes apart. */
export function linesOf(label: string): string[] {
  const cut = (line: string) =>
    line.length > LONGEST_LINE + 2 ? `${line.slice(0, LONGEST_LINE + 1)}…` : line;
  if (label.length <= LONGEST_LINE) return label ? [label] : [];
  const space = label.lastIndexOf(" ", LONGEST_LINE);
  const end = space > 0 ? space : label.indexOf(" ");
  return (end > 0 ? [label.slice(0, end), label.slice(end + 1)] : [label]).map(cut);
}

/** Estimated, since measuring a thousand labels is slow. */
export function labelSize(label: string): Size {
  const widthOf = (line: string) =>
    [...line].reduce((sum, letter) => sum + (letter > "\u2e7f" ? 11 : 6.6), 6);
  const lines = linesOf(label);
  return { width: Math.max(0, ...lines.map(widthOf)), height: lines.length * LINE_HEIGHT };
}

export function layOut(graph: Graph, labelOf: (edge: GraphEdge) => string): Layout {
  const parents = new Map(graph.nodes.map((node) => [node.id, node.parent]));
  const children = Map.groupBy(graph.nodes, (node) => node.parent);
  const edges = graph.edges.filter((edge) => parents.has(edge.source) && parents.has(edge.target));
  const edgesIn = Map.groupBy(edges, (edge) => parents.get(edge.source));
  const lists = new Map<string | null, Placed>();

  function measure(parent: string | null): Size {
    const sizes = new Map(children.get(parent)?.map(({ id }) => [id, sizeOf(id)]));
    const links = (edgesIn.get(parent) ?? [])
      .filter((edge) => edge.source !== edge.target && sizes.has(edge.target))
      .map((edge) => ({ ...edge, id: edgeId(edge), label: labelSize(labelOf(edge)) }));
    const placed = place(sizes, links);
    lists.set(parent, placed);
    return placed;
  }

  function sizeOf(id: string): Size {
    if (!children.has(id)) return NODE;
    const { width, height } = measure(id);
    return { width: width + 2 * PADDING, height: NODE.height + height + 2 * PADDING };
  }

  const { width, height } = measure(null);
  const layout: Layout = { width, height, boxes: new Map(), routes: new Map() };

  function settle(parent: string | null, origin: Point) {
    const list = lists.get(parent);
    const moved = <T extends Point>(it: T) => ({ ...it, x: it.x + origin.x, y: it.y + origin.y });
    for (const [id, local] of list?.boxes ?? []) {
      const box = moved(local);
      layout.boxes.set(id, box);
      if (lists.has(id)) settle(id, { x: box.x + PADDING, y: box.y + NODE.height + PADDING });
    }
    for (const edge of edgesIn.get(parent) ?? []) {
      const from = layout.boxes.get(edge.source);
      const to = layout.boxes.get(edge.target);
      const bends = list?.bends.get(edgeId(edge))?.map(moved) ?? [];
      if (from && to) layout.routes.set(edgeId(edge), route(from, to, bends));
    }
  }

  settle(null, { x: 0, y: 0 });
  return layout;
}

function route(from: Box, to: Box, bends: Point[]): Route {
  const back = to.y <= from.y;
  if (back && !bends.length) return around(from, to);
  const first = bends[0];
  const last = bends.at(-1);
  const start = { x: back ? nearest(from, first) : centre(from), y: from.y };
  const end = { x: back ? nearest(to, last) : centre(to), y: to.y };
  if (back) end.y += to.height;
  else start.y += from.height;
  // The line ends where the arrow begins.
  const approach = { x: end.x, y: end.y + (back ? 7 : -7) };
  let path = `M${start.x},${start.y}`;
  let at = start;
  for (const next of [...bends, approach]) {
    const y = (at.y + next.y) / 2;
    path += `C${at.x},${y} ${next.x},${y} ${next.x},${next.y}`;
    at = next;
  }
  const halfway = { x: (start.x + end.x) / 2, y: (start.y + end.y) / 2 };
  return { path, middle: bends[bends.length >> 1] ?? halfway, tip: tip(end, back ? -90 : 90) };
}

/** Out of one right side and into the other. */
function around(from: Box, to: Box): Route {
  const start = { x: from.x + from.width, y: from.y + from.height - 10 };
  const end = { x: to.x + to.width, y: to.y + 10 };
  const x = Math.max(start.x, end.x) + 48;
  const path = `M${start.x},${start.y}C${x},${start.y} ${x},${end.y} ${end.x},${end.y}`;
  return { path, middle: { x: x + 12, y: (start.y + end.y) / 2 }, tip: tip(end, 180) };
}

const tip = ({ x, y }: Point, degrees: number) => `translate(${x},${y}) rotate(${degrees})`;

const centre = (box: Box) => box.x + box.width / 2;

const nearest = (box: Box, point?: Point) =>
  Math.min(Math.max(point?.x ?? 0, box.x + 20), box.x + box.width - 20);

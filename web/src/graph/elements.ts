/** The nodes and edges in React Flow's form. */

import { Position } from "@xyflow/react";
import type { FlowEdge, FlowNode } from "./Drawn";
import type { Layout } from "./layout";
import { type Graph, type GraphEdge, type Mark, edgeId } from "./model";
import type { useT } from "./strings";

type Words = ReturnType<typeof useT>;

export function labelOf(edge: GraphEdge, t: Words): string {
  const conditions = edge.conditions.map((each) => `${each ?? ""}`.replace(/\{\{ *| *\}\}/g, ""));
  const reasons = [...conditions, edge.default && t.otherwise, edge.handles && t.onError];
  return reasons.filter(Boolean).join(" · ");
}

export function flowNodes(
  graph: Graph,
  layout: Layout,
  marks: ReadonlyMap<string, Mark> | undefined,
  selected: string | null | undefined,
): FlowNode[] {
  const parents = new Set(graph.nodes.map((node) => node.parent));
  return graph.nodes.flatMap((node): FlowNode[] => {
    const box = layout.boxes.get(node.id);
    if (!box) return [];
    const { x, y, width, height } = box;
    const nests = parents.has(node.id);
    // With its size and handles given, a node out of view is never rendered to be measured.
    const handles: FlowNode["handles"] = [
      { type: "target", position: Position.Top, x: width / 2, y: 0 },
      { type: "source", position: Position.Bottom, x: width / 2, y: height },
    ];
    return [
      {
        id: node.id,
        type: "node",
        position: { x, y },
        width,
        height,
        handles,
        measured: { width, height },
        data: { node, mark: marks?.get(node.id), nests },
        selected: node.id === selected,
        zIndex: nests ? -1 : 1,
        ariaLabel: node.id,
      },
    ];
  });
}

interface EdgeState {
  taken?: ReadonlyMap<string, number>;
  selected?: string;
  remove?: (edge: GraphEdge) => void;
}

export function flowEdges(graph: Graph, layout: Layout, state: EdgeState, t: Words): FlowEdge[] {
  const { taken, selected, remove } = state;
  return graph.edges.flatMap((edge): FlowEdge[] => {
    const id = edgeId(edge);
    const { source, target } = edge;
    const route = layout.routes.get(id);
    if (!route) return [];
    const looks = [edge.handles && "handles", taken && (taken.get(id) ? "taken" : "untaken")];
    return [
      {
        id,
        type: "edge",
        source,
        target,
        selected: id === selected,
        className: looks.filter(Boolean).join(" "),
        data: { route, label: labelOf(edge, t), remove: remove && (() => remove(edge)) },
        ariaLabel: t.edge(source, target),
      },
    ];
  });
}

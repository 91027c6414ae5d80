/** The nodes and edges that a text names. It need not be a pipeline that can run. */

import { type ParsedNode, isMap, isSeq } from "yaml";
import type { Graph, GraphEdge, GraphNode } from "../../graph";
import { type Reading, keyOf } from "../text/reading";
import { spanOf } from "../text/spans";
import { type Mapping, type Maybe, type Path, at, isMapping, listOf, textOf } from "../text/values";

export interface Node extends GraphNode {
  value: Mapping;
  path: Path;
  /** Where it stands in the text. */
  span?: [start: number, end: number];
}

export interface Outline extends Graph {
  pipeline: Maybe;
  nodes: Node[];
  byId: Map<string, Node>;
}

export const isRouter = (node: Maybe) =>
  /^(v\d+(\.\d+)*\.)?router$/.test(textOf(at(node, ["type"])));

export const isGroup = (node: Node) => node.type === null && "modules" in node.value;

export const namesIn = (value: Maybe) => listOf(value).map(textOf);

export const rulesOf = (node: Maybe) => listOf(at(node, ["config", "rules"]));

export function outline({ text, root, value: pipeline }: Reading): Outline {
  const byId = new Map<string, Node>();

  function visit(owner: Maybe, source: ParsedNode | null | undefined, path: Path, parent?: string) {
    const pairs = isMap(source) ? source.items : [];
    const list = pairs.find(({ key }) => keyOf(key) === "modules")?.value;
    listOf(at(owner, ["modules"])).forEach((value, index) => {
      const name = textOf(at(value, ["id"]));
      const id = parent ? `${parent}/${name}` : name;
      if (!name || !isMapping(value) || byId.has(id)) return;
      const own = isSeq(list) ? list.items[index] : undefined;
      const node: Node = {
        id,
        name,
        value,
        type: textOf(value.type) || null,
        parent: parent ?? null,
        for_each: value.for_each,
        when: value.when,
        path: [...path, "modules", index],
        span: own && spanOf(text, own),
      };
      byId.set(id, node);
      visit(value, own, node.path, id);
    });
  }

  visit(pipeline, root, []);
  const nodes = [...byId.values()];
  const edges = nodes.flatMap((node) => edgesOf(node, pipeline));
  return { pipeline, nodes, byId, edges: edges.filter(({ target }) => byId.has(target)) };
}

function edgesOf({ id: source, name, parent, value }: Node, pipeline: Maybe): GraphEdge[] {
  const edges = new Map<string, GraphEdge>();

  function add(targets: Maybe, how: (edge: GraphEdge) => Partial<GraphEdge>) {
    for (const each of namesIn(targets)) {
      const target = parent ? `${parent}/${each}` : each;
      const plain = { routed: false, handles: false, default: false, conditions: [] };
      const edge = edges.get(target) ?? { source, target, ...plain };
      edges.set(target, { ...edge, ...how(edge) });
    }
  }

  add(value.next, () => ({}));
  add(value.routes, () => ({ routed: true }));
  for (const rule of isRouter(value) ? [...rulesOf(value), value.config] : []) {
    const condition = textOf(at(rule, ["condition"]));
    add(at(rule, ["target"]), (edge) => ({
      routed: true,
      conditions: [...edge.conditions, condition],
    }));
    add(at(rule, ["default"]), () => ({ routed: true, default: true }));
  }
  const usual = at(pipeline, ["defaults", "on_error"]);
  const handler = at(value.on_error ?? usual, ["goto"]);
  if (value.on_error || textOf(handler) !== name) add(handler, () => ({ handles: true }));
  return [...edges.values()];
}

/** The innermost node whose text takes in any of this stretch. */
export const nodeAt = ({ nodes }: Outline, from: number, to = from) =>
  nodes.findLast(({ span }) => span && span[0] <= to && from <= span[1]);

export const siblingsOf = ({ nodes }: Outline, parent: string | null) =>
  nodes.filter((node) => node.parent === parent).map(({ name }) => name);

import { Background, type OnConnectEnd, ReactFlow, ReactFlowProvider } from "@xyflow/react";
import "@xyflow/react/base.css";
import { Maximize, Minus, Plus } from "lucide-react";
import { type DragEvent, type KeyboardEvent, useMemo, useRef, useState } from "react";
import { Button } from "../ui";
import { DrawnEdge, DrawnNode } from "./Drawn";
import { flowEdges, flowNodes, labelOf } from "./elements";
import "./graph.css";
import { layOut } from "./layout";
import { DRAGGED_MODULE, type Ends, type Graph, type Mark, edgeId } from "./model";
import { useT } from "./strings";
import { useFraming } from "./viewport";

export interface Editing {
  connect: (ends: Ends) => void;
  disconnect: (ends: Ends) => void;
  remove: (id: string) => void;
  /** A module was dropped, on a node or on the background. */
  drop: (type: string, on: string | null) => void;
}

interface Props {
  graph: Graph;
  /** By the node's id. */
  marks?: ReadonlyMap<string, Mark>;
  /** How often each edge was taken, by its `edgeId`. If given, the other edges fade. */
  taken?: ReadonlyMap<string, number>;
  selected?: string | null;
  onSelect?: (id: string | null) => void;
  editing?: Editing;
}

const NODE_TYPES = { node: DrawnNode };
const EDGE_TYPES = { edge: DrawnEdge };
const MANY_NODES = 20;

/** Lays a graph out and draws it. It fills its parent, which is a flex box or has a height. */
export function Canvas(props: Props) {
  return (
    <ReactFlowProvider>
      <Flow {...props} />
    </ReactFlowProvider>
  );
}

function Flow({ graph, marks, taken, selected, onSelect, editing }: Props) {
  const t = useT();
  const frame = useRef<HTMLDivElement>(null);
  const [edge, setEdge] = useState<string>();
  // A graph that is fetched again is a new object, but seldom a new shape.
  const shape = useMemo(() => shapeOf(graph), [graph]);
  const layout = useMemo(() => layOut(graph, (each) => labelOf(each, t)), [shape, t]);
  const framing = useFraming(frame, layout, selected);
  const remove = editing?.disconnect;
  const nodes = useMemo(
    () => flowNodes(graph, layout, marks, selected),
    [graph, layout, marks, selected],
  );
  const edges = useMemo(
    () => flowEdges(graph, layout, { taken, selected: edge, remove }, t),
    [graph, layout, taken, edge, remove, t],
  );

  function select(id: string | null) {
    setEdge(undefined);
    onSelect?.(id);
  }

  function onKeyDown({ key, target }: KeyboardEvent) {
    const id = idAt(target, ".react-flow__node");
    const ends = graph.edges.find((each) => edgeId(each) === idAt(target, ".react-flow__edge"));
    if (key === "Escape") select(null);
    if (id && (key === "Enter" || key === " ")) select(id);
    if (key !== "Delete" && key !== "Backspace") return;
    if (id) editing?.remove(id);
    if (ends) editing?.disconnect(ends);
  }

  /** A connection may end anywhere on a node, not only on its handle. */
  const onConnectEnd: OnConnectEnd = (event, { fromNode, toNode }) => {
    const target = toNode?.id ?? (event.target && idAt(event.target, ".react-flow__node"));
    if (fromNode && target) editing?.connect({ source: fromNode.id, target });
  };

  function onDrop(event: DragEvent) {
    const type = event.dataTransfer.getData(DRAGGED_MODULE);
    if (type) editing?.drop(type, idAt(event.target, ".react-flow__node"));
  }

  return (
    <div
      ref={frame}
      className={editing ? "graph editing" : "graph"}
      onKeyDown={onKeyDown}
      onDragOver={(event) =>
        event.dataTransfer.types.includes(DRAGGED_MODULE) && event.preventDefault()
      }
      onDrop={onDrop}
    >
      <ReactFlow
        aria-label={t.graph}
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        onlyRenderVisibleElements={graph.nodes.length > MANY_NODES}
        nodesDraggable={false}
        nodesConnectable={!!editing}
        edgesFocusable={!!editing}
        elevateNodesOnSelect={false}
        connectOnClick={false}
        deleteKeyCode={null}
        selectionKeyCode={null}
        panActivationKeyCode={null}
        panOnScroll
        paneDragThreshold={4}
        minZoom={0.25}
        maxZoom={1.6}
        onMove={framing.onMove}
        onNodeClick={(_, node) => select(node.id)}
        onEdgeClick={editing && ((_, { id }) => setEdge(id))}
        onPaneClick={() => select(null)}
        onConnectEnd={onConnectEnd}
      >
        <Background gap={20} bgColor="var(--bg)" color="var(--border-strong)" />
      </ReactFlow>
      {onSelect && graph.nodes.length > MANY_NODES && <Finder graph={graph} onFind={select} />}
      <div className="graph-tools">
        <Button small icon={Plus} label={t.zoomIn} onClick={() => framing.zoomBy(1.25)} />
        <Button small icon={Minus} label={t.zoomOut} onClick={() => framing.zoomBy(0.8)} />
        <Button small icon={Maximize} label={t.fit} onClick={framing.reset} />
      </div>
    </div>
  );
}

function Finder({ graph, onFind }: { graph: Graph; onFind: (id: string) => void }) {
  const t = useT();
  function find(typed: string) {
    const holds = (id: string) => id.toLowerCase().includes(typed.toLowerCase());
    const { nodes } = graph;
    const found = nodes.find(({ name }) => name === typed) ?? nodes.find(({ id }) => holds(id));
    if (typed && found) onFind(found.id);
  }
  return (
    <input
      className="graph-finder"
      type="search"
      aria-label={t.find}
      placeholder={t.find}
      onChange={(event) => find(event.target.value)}
    />
  );
}

const idAt = (target: EventTarget, selector: string) =>
  (target as Element).closest(selector)?.getAttribute("data-id") ?? null;

const shapeOf = ({ nodes, edges }: Graph) =>
  JSON.stringify([
    nodes.map(({ id }) => id),
    edges.map((edge) => [edgeId(edge), edge.conditions, edge.default, edge.handles]),
  ]);

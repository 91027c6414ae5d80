/** How one node and one edge look. */

import { type Edge, type EdgeProps, Handle, type Node, type NodeProps } from "@xyflow/react";
import { Position } from "@xyflow/react";
import { CircleAlert, Filter, Repeat, TriangleAlert } from "lucide-react";
import { Status, statusTone } from "../ui";
import { iconOf } from "./icons";
import { LINE_HEIGHT, type Route, labelSize, linesOf } from "./layout";
import type { GraphNode, Mark } from "./model";
import { useT } from "./strings";

export type FlowNode = Node<{ node: GraphNode; mark?: Mark; nests: boolean }, "node">;
export type FlowEdge = Edge<{ route: Route; label: string; remove?: () => void }, "edge">;

export function DrawnNode({
  data: { node, mark = {}, nests },
  isConnectable,
}: NodeProps<FlowNode>) {
  const t = useT();
  const { status, badge, finding, hint } = mark;
  const Icon = iconOf(node.type);
  const Finding = finding === "error" ? CircleAlert : TriangleAlert;
  const idle = !status || status === "skipped";
  const tone = finding ? (finding === "error" ? "danger" : "warn") : !idle && statusTone(status);
  return (
    <div
      className={`graph-node tone-${tone || "neutral"}${nests ? " nests" : ""}`}
      data-status={status}
      data-finding={finding}
      title={[node.name, status === "skipped" && t.notTaken, hint].filter(Boolean).join("\n")}
    >
      <div className="graph-head">
        <span className="graph-icon">
          <Icon />
        </span>
        <span className="grow">
          <strong className="truncate">{node.name}</strong>
          <small className="truncate">{node.type ?? t.group}</small>
        </span>
        {node.when != null && node.when !== true && <Filter role="img" aria-label={t.when} />}
        {node.for_each != null && <Repeat role="img" aria-label={t.forEach} />}
        {!idle && <Status status={status} iconOnly />}
        {finding && <Finding className="graph-finding" role="img" aria-label={t[finding]} />}
      </div>
      {badge && <span className="graph-badge">{badge}</span>}
      <Handle
        type="target"
        position={Position.Top}
        isConnectable={isConnectable}
        isConnectableStart={false}
      />
      <Handle
        type="source"
        position={Position.Bottom}
        isConnectable={isConnectable}
        title={t.drag}
      />
    </div>
  );
}

export function DrawnEdge({ data, selected }: EdgeProps<FlowEdge>) {
  const t = useT();
  if (!data) return null;
  const { route, label, remove } = data;
  const { width, height } = labelSize(label);
  return (
    <>
      <path className="graph-reach" d={route.path} />
      <path className="graph-line" d={route.path} />
      <path className="graph-arrow" d="M0,0L-7,-3.5V3.5Z" transform={route.tip} />
      <g transform={`translate(${route.middle.x},${route.middle.y})`}>
        {label && (
          <g className="graph-label">
            <title>{label}</title>
            <rect x={-width / 2} y={-height / 2 - 2} width={width} height={height + 4} rx={5} />
            {linesOf(label).map((line, index) => (
              <text key={index} y={(index + 0.5) * LINE_HEIGHT - height / 2}>
                {line}
              </text>
            ))}
          </g>
        )}
        {selected && remove && (
          <g className="graph-remove" transform={`translate(${width / 2 + 12})`} onClick={remove}>
            <title>{t.disconnect}</title>
            <circle r={9} />
            <path d="M-3,-3L3,3M3,-3L-3,3" />
          </g>
        )}
      </g>
    </>
  );
}

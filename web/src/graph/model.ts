/** What the canvas draws. The API's `Graph` and `RunGraph` fit these types as they are. */

import type { StatusName } from "../ui";

export interface GraphNode {
  /** With the ids of the nodes that nest it, as in `outer/inner`. */
  id: string;
  name: string;
  type: string | null;
  parent: string | null;
  for_each?: unknown;
  when?: unknown;
}

export interface Ends {
  source: string;
  target: string;
}

export interface GraphEdge extends Ends {
  routed: boolean;
  handles: boolean;
  conditions: readonly unknown[];
  default: boolean;
}

export interface Graph {
  nodes: readonly GraphNode[];
  edges: readonly GraphEdge[];
}

/** What a node shows besides its name. Marks change without a new layout. */
export interface Mark {
  /** `skipped` is a node that the run went around. */
  status?: StatusName | "skipped";
  /** A few characters, such as "3 passes" or "40/100". */
  badge?: string;
  finding?: "error" | "warning";
  /** Shown on hover. */
  hint?: string;
}

/** The type under which a module's name is dragged onto the canvas. */
export const DRAGGED_MODULE = "application/x-agentsandbox-module";

/** No id holds a `#`. */
export const edgeId = ({ source, target }: Ends) => `${source}#${target}`;

export { Canvas, type Editing } from "./Canvas";
export { iconOf } from "./icons";
export { DRAGGED_MODULE, edgeId } from "./model";
export type { Ends, Graph, GraphEdge, GraphNode, Mark } from "./model";

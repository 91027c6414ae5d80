import { useMemo } from "react";
import { useNavigate } from "react-router";
import { api, type Schemas } from "../api/client";
import { Canvas, edgeId, type Mark } from "../graph";
import { count, duration } from "../i18n/format";
import { Loaded, useStatusWords, type StatusName } from "../ui";
import { useLive } from "./live";
import { usePlace } from "./place";
import { useT } from "./strings";

type Graph = Schemas["RunGraph"];
type State = Schemas["NodeState"];

export function RunGraph() {
  const graph = useLive(["graph"], (path, signal) =>
    api.get("/api/runs/{run_id}/graph", { path, query: { partial: true }, signal }),
  );
  return <Loaded query={graph}>{(it) => <Drawing graph={it} />}</Loaded>;
}

/** An agent is drawn as one node, since its steps read better as a conversation. */
function withAgentsClosed({ nodes, edges }: Graph) {
  const closed = new Set<string | null>();
  for (const { id, type, parent } of nodes)
    if (type === "agent" || closed.has(parent)) closed.add(id);
  const shown = nodes.filter(({ parent }) => !closed.has(parent));
  const ids = new Set(shown.map(({ id }) => id));
  return { nodes: shown, edges: edges.filter(({ source }) => ids.has(source)) };
}

function Drawing({ graph }: { graph: Graph }) {
  const t = useT();
  const words = useStatusWords();
  const place = usePlace();
  const navigate = useNavigate();
  const { nodes, edges, states, taken } = graph;
  const shape = useMemo(() => withAgentsClosed(graph), [nodes, edges]);
  const times = useMemo(() => new Map(taken.map((it) => [edgeId(it), it.times])), [taken]);

  function markOf({ status, steps, passes, items, seconds, spent }: State): Mark {
    const all = Object.values(steps).reduce((sum, each) => sum + each, 0);
    const share = (of: number) => `${count(steps.succeeded ?? 0)}/${count(of)}`;
    const counts = Object.entries(steps).map(([it, n]) => `${words[it as StatusName]} ${count(n)}`);
    const time = steps.succeeded && seconds ? duration(seconds) : undefined;
    const amount = items ? share(items) : all > Math.max(1, passes) ? share(all) : undefined;
    return {
      status,
      badge: [amount, passes > 1 && t.passes(passes)].filter(Boolean).join(" · ") || time,
      hint: [...counts, time, spent.calls && `${t.tokens} ${count(spent.tokens)}`]
        .filter(Boolean)
        .join(" · "),
    };
  }
  const marks = useMemo(
    () => new Map(Object.entries(states).map(([id, state]) => [id, markOf(state)])),
    [states, t],
  );

  const own = place.path?.replace(/#\d+|\[\d+\]/g, "");
  const candidates = [own, own?.replace(/^rows\//, ""), place.node];
  return (
    <Canvas
      graph={shape}
      marks={marks}
      taken={times}
      selected={candidates.find((id) => id && marks.has(id))}
      onSelect={(id) => navigate(id === null ? place.toClosed : place.toNode(id))}
    />
  );
}

import { useReactFlow } from "@xyflow/react";
import { type RefObject, useEffect, useEffectEvent, useRef } from "react";
import { type Layout, NODE } from "./layout";

const MARGIN = 20;
/** Below this, names cannot be read. A larger graph is shown from its top. */
const LEAST_ZOOM = 0.6;

/** Keeps the graph in view until the user moves it, and the selected node in view always. */
export function useFraming(
  frame: RefObject<HTMLElement | null>,
  layout: Layout,
  id?: string | null,
) {
  const flow = useReactFlow();
  const moved = useRef(false);

  function fit() {
    const { width = 0, height = 0 } = frame.current?.getBoundingClientRect() ?? {};
    const across = width - 2 * MARGIN;
    const down = height - 2 * MARGIN;
    const zoom = Math.max(LEAST_ZOOM, Math.min(1, across / layout.width, down / layout.height));
    const [first] = [...layout.boxes.values()].sort((a, b) => a.y - b.y);
    const fits = layout.width * zoom <= width || !first;
    const centre = fits ? layout.width / 2 : first.x + first.width / 2;
    const y = Math.max(MARGIN, (height - layout.height * zoom) / 2);
    void flow.setViewport({ x: width / 2 - centre * zoom, y, zoom });
  }

  function reveal(wanted: string) {
    const box = layout.boxes.get(wanted);
    const edge = frame.current?.getBoundingClientRect();
    if (!box || !edge) return;
    const centre = { x: box.x + box.width / 2, y: box.y + NODE.height / 2 };
    const { x, y } = flow.flowToScreenPosition(centre);
    if (x > edge.left && x < edge.right && y > edge.top && y < edge.bottom) return;
    const zoom = flow.getZoom();
    const to = { x: edge.width / 2 - centre.x * zoom, y: edge.height / 2 - centre.y * zoom };
    void flow.setViewport({ ...to, zoom });
    moved.current = true;
  }

  const refit = useEffectEvent(() => moved.current || fit());
  const follow = useEffectEvent(() => id && reveal(id));
  const ready = flow.viewportInitialized;

  useEffect(() => {
    if (!ready || !frame.current) return;
    refit();
    const observer = new ResizeObserver(() => refit());
    observer.observe(frame.current);
    return () => observer.disconnect();
  }, [ready, frame, layout]);
  const placed = !!id && layout.boxes.has(id);
  useEffect(() => {
    if (ready) follow();
  }, [ready, id, placed]);

  return {
    /** A move of our own comes with no event. */
    onMove(event: unknown) {
      if (event) moved.current = true;
    },
    zoomBy(factor: number) {
      moved.current = true;
      void flow.zoomTo(flow.getZoom() * factor);
    },
    reset() {
      moved.current = false;
      fit();
    },
  };
}

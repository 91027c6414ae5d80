/** Server-sent events, read with `fetch` since `EventSource` cannot send the token. */
import { createParser } from "eventsource-parser";
import { useEffect, useEffectEvent } from "react";
import { ApiError, send, type Call, type Schemas } from "./client";
import { parseJson } from "./exact";

export type LiveEvent = Schemas["LiveEvent"];

interface Place {
  after?: string;
  ended?: boolean;
}
type Listener = (events: LiveEvent[]) => void;

const RECONNECT_MS = 1000;

async function read(call: Call, place: Place, listener: Listener) {
  const route = call.path ? "/api/runs/{run_id}/events" : "/api/events";
  const response = await send("GET", route, { ...call, query: { after: place.after } });
  // With no event to go on from, the server answers a reconnection with "reset".
  if (!call.path) place.after ??= "unknown";
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  const events: LiveEvent[] = [];
  const parser = createParser({
    onEvent({ id, data }) {
      place.after = id;
      events.push(parseJson(data) as LiveEvent);
    },
  });
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    parser.feed(piece.value);
    place.ended ||= events.some((event) => event.kind === "end");
    if (events.length) listener(events.splice(0));
  }
}

async function follow(call: Call, place: Place, listener: Listener) {
  while (!place.ended && !call.signal?.aborted) {
    await read(call, place, listener).catch((error) => {
      place.ended ||= error instanceof ApiError && !error.isPassing;
    });
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}

interface Following {
  /** With none, the changes of status of all runs. */
  run?: string;
  /** Where to begin. It is read only as following starts. */
  after?: string;
  enabled?: boolean;
}

/** Hands over events in batches, reconnecting where it left off, until the run has ended. */
export function useEvents({ run, after, enabled = true }: Following, listener: Listener) {
  const hear = useEffectEvent(listener);
  const start = useEffectEvent((): Place => ({ after }));
  useEffect(() => {
    if (!enabled) return;
    const place = start();
    const path = run === undefined ? undefined : { run_id: run };
    let connection = new AbortController();
    // A browser has six connections to a server for all its tabs, so a hidden tab holds none.
    function reconsider() {
      connection.abort();
      connection = new AbortController();
      if (!document.hidden) void follow({ path, signal: connection.signal }, place, hear);
    }
    reconsider();
    document.addEventListener("visibilitychange", reconsider);
    return () => {
      document.removeEventListener("visibilitychange", reconsider);
      connection.abort();
    };
  }, [run, enabled]);
}

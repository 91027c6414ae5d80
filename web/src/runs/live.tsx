/** Keeps what is shown of a run fresh. One stream serves all its queries. */
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { createContext, use, useEffect, useEffectEvent } from "react";
import { useEvents, type LiveEvent } from "../api/events";
import { queries } from "../api/session";
import { isFinished, type Note, type Run } from "./model";

type Listener = (events: LiveEvent[]) => void;

const LEAST_GAP_MS = 500;
const READING_MS = 50;
const MOST_NOTES = 20_000;

export class Feed {
  readonly listeners = new Set<Listener>();
  /** What steps have logged and emitted since the run was opened. */
  notes: Note[] = [];

  constructor(readonly id: string) {}

  tell: Listener = (events) => {
    const notes = events.flatMap((event) => event.note ?? []);
    if (notes.length) this.notes = this.notes.concat(notes).slice(-MOST_NOTES);
    this.listeners.forEach((listener) => listener(events));
  };

  reset = () => this.tell([{ kind: "reset", run: null, step: null, note: null }]);
}

export const FeedContext = createContext(new Feed(""));
export const useFeed = () => use(FeedContext);

export function useListener(listener: Listener) {
  const { listeners } = useFeed();
  const hear = useEffectEvent(listener);
  useEffect(() => {
    const own: Listener = (events) => hear(events);
    listeners.add(own);
    return () => void listeners.delete(own);
  }, [listeners]);
}

const states = new Map<string, "busy" | "again">();

/** Loads a query again, however often it is asked, at a pace that leaves the server mostly idle. */
export async function refresh(queryKey: readonly unknown[]) {
  const name = JSON.stringify(queryKey);
  if (states.has(name)) return void states.set(name, "again");
  do {
    // An answer that is on its way may be older than the change, but is not thrown away.
    states.set(name, queries.isFetching({ queryKey }) ? "again" : "busy");
    const began = performance.now();
    await queries.refetchQueries({ queryKey, type: "active" }, { cancelRefetch: false });
    const gap = Math.max(LEAST_GAP_MS, 3 * (performance.now() - began));
    await new Promise((resolve) => setTimeout(resolve, gap));
  } while (states.get(name) === "again");
  states.delete(name);
}

interface Options {
  /** Whether a change to this step can change the answer. By default, any can. */
  concerns?: (path: string) => boolean;
  /** Which part of a long list. The last part stays in view until the next has come. */
  part?: number;
}

export function useLive<Data extends object>(
  key: readonly unknown[],
  load: (path: { run_id: string }, signal: AbortSignal) => Promise<Data>,
  { concerns = () => true, part }: Options = {},
) {
  const { id } = useFeed();
  const queryKey = ["run", id, ...key];
  useListener((events) => {
    if (events.some(({ note, step }) => (step ? concerns(step.path) : !note))) refresh(queryKey);
  });
  return useQuery({
    queryKey: [...queryKey, part],
    queryFn: ({ signal }) => load({ run_id: id }, signal),
    placeholderData: part === undefined ? undefined : keepPreviousData,
    // What was kept would have missed the events since.
    gcTime: 0,
    refetchOnWindowFocus: false,
    // The server reads on in a long journal for as long as it is asked.
    refetchInterval: ({ state: { data, error } }) =>
      !error && data && "progress" in data && data.progress !== 1 && READING_MS,
  });
}

/** Rendered anew whenever a process takes the run up or lets it go. */
export function Follow({ run }: { run: Run }) {
  const feed = useFeed();
  const isOver = isFinished(run.status);
  useEvents({ run: feed.id, after: run.event_id, enabled: !isOver }, feed.tell);
  // A finished run has no stream of its own, but someone may retry it.
  useEvents({ enabled: run.status === "failed" }, (events) => {
    if (events.some((event) => event.run?.run_id === feed.id)) feed.reset();
  });
  // The last stream may have been left before it had told all.
  useEffect(() => feed.reset, [feed]);
  return null;
}

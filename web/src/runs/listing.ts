/** The runs that match a filter, newest first, with the changes that the server tells of. */
import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { useMemo, useState } from "react";
import { api } from "../api/client";
import { useEvents } from "../api/events";
import { refresh } from "./live";
import type { RunLine, RunStatus } from "./model";

export interface Filter {
  name?: string;
  status: RunStatus[];
  search: string;
}

type Heard = { run: RunLine; at: number };

const PAGE = 200;
const MOST_HEARD = 2000;
const CHECK_MS = 15_000;

function matches(run: RunLine, { name, status, search }: Filter) {
  return (
    (name === undefined || run.name === name) &&
    (!status.length || status.includes(run.status)) &&
    [run.run_id, run.name].some((text) => text.toLowerCase().includes(search.toLowerCase()))
  );
}

export function useRuns(filter: Filter) {
  const [heard, setHeard] = useState<Heard[]>([]);
  const query = useInfiniteQuery({
    queryKey: ["runs", "list", filter],
    queryFn: async ({ pageParam: before, signal }) => {
      const askedAt = performance.now();
      const query = { ...filter, before, limit: PAGE };
      return { ...(await api.get("/api/runs", { query, signal })), askedAt, filter };
    },
    initialPageParam: null as number | null,
    getNextPageParam: (page) => page.next,
    placeholderData: keepPreviousData,
    gcTime: 0,
    // No event tells of a pruned run, or of one that changed just before the stream began.
    refetchInterval: ({ state }) => state.data?.pages.length === 1 && CHECK_MS,
  });
  useEvents({}, (events) => {
    const at = performance.now();
    const added = events.flatMap(({ run }) => (run ? { run, at } : []));
    const since = query.data?.pages[0]?.askedAt ?? 0;
    setHeard((old) => [...old.filter((it) => it.at > since), ...added].slice(-2 * MOST_HEARD));
    if (heard.length > MOST_HEARD || events.some(({ kind }) => kind === "reset")) {
      refresh(["runs", "list"]);
    }
  });
  const pages = query.data?.pages;
  const runs = useMemo(() => {
    if (!pages) return undefined;
    const loaded = pages.flatMap((page) => page.items);
    const first = pages[0]!;
    const last = pages.at(-1)!;
    const byId = new Map(loaded.map((run) => [run.run_id, run]));
    // An older run comes with its own page.
    const oldest = last.next === null ? 0 : loaded.at(-1)!.created_at;
    for (const { run, at } of heard) {
      const known = byId.get(run.run_id);
      const isNews = known ? run.updated_at >= known.updated_at : run.created_at > oldest;
      if (at < first.askedAt || !isNews) continue;
      if (matches(run, first.filter)) byId.set(run.run_id, run);
      else byId.delete(run.run_id);
    }
    return [...byId.values()].sort((a, b) => b.created_at - a.created_at);
  }, [pages, heard]);
  return { ...query, data: runs };
}

import { useInfiniteQuery, type InfiniteData } from "@tanstack/react-query";
import { useEffect, useMemo, useState } from "react";
import { api, type Schemas } from "../api/client";
import { queries } from "../api/session";
import { textOf } from "../ui";

export type Question = Schemas["OpenQuestion"];
export type Values = Record<string, unknown>;

const FIRST_PAGE = 200;
const LATER_PAGES = 1000;
const REFRESH_MS_PER_PAGE = 3000;

/** The step's path with no row, item or pass. */
export function nodeOf({ step, row }: Question): string {
  return step.slice(row ? step.indexOf("/") + 1 : 0).replace(/#\d+|\[\d+\]/g, "");
}

/** Whether an agent asks if it may call a tool. */
export function isApproval(question: Question): boolean {
  const names = question.form.map((field) => field.name).join();
  return nodeOf(question).endsWith("/tools/approval") && names === "approved,reason,arguments";
}

function matching(data: InfiniteData<Schemas["QuestionPage"]> | undefined, search: string) {
  const all = data?.pages.flatMap((page) => page.items) ?? [];
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return all;
  return all.filter(({ ask, pipeline, run_id, step, key }) => {
    const text = [ask, pipeline, run_id, step, textOf(key)].join("\n").toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/** The open questions, oldest first. They load as far as they are needed: all, for a search. */
export function useQuestions(search: string) {
  // When each closed. Pages that were asked for before then still hold it.
  const [closed, setClosed] = useState<ReadonlyMap<string, number>>(new Map());
  const query = useInfiniteQuery({
    queryKey: ["questions"],
    queryFn: async ({ pageParam: after, signal }) => {
      const requestedAt = performance.now();
      const limit = after ? LATER_PAGES : FIRST_PAGE;
      const page = await api.get("/api/questions", { query: { after, limit }, signal });
      return { ...page, requestedAt };
    },
    initialPageParam: 0,
    getNextPageParam: (page) => page.next,
    refetchInterval: ({ state }) => REFRESH_MS_PER_PAGE * (state.data?.pages.length ?? 1),
    structuralSharing: false,
    gcTime: 0,
  });
  const { data, hasNextPage, isFetching, isError, fetchNextPage } = query;
  const first = data?.pages[0];
  const found = useMemo(() => matching(data, search), [data, search]);
  const isOpen = ({ id }: Question) => (closed.get(id) ?? 0) < (first?.requestedAt ?? 0);
  const items = useMemo(() => found.filter(isOpen), [found, closed]);

  function loadMore() {
    if (hasNextPage && !isFetching && !isError) void fetchNextPage();
  }
  useEffect(() => {
    if (search || !items.length) loadMore();
  });

  async function loadAll() {
    let result = query;
    while (result.hasNextPage) result = await fetchNextPage({ throwOnError: true });
    return matching(result.data, search).filter(isOpen);
  }

  function close(ids: string[]) {
    const now = performance.now();
    setClosed((before) => new Map([...before, ...ids.map((id) => [id, now] as const)]));
    void queries.invalidateQueries({ queryKey: ["pulse"] });
  }

  const uncounted = [...closed.values()].filter((at) => first && at > first.requestedAt).length;
  const total = Math.max(items.length, (first?.total ?? 0) - uncounted);
  return { query, items, total, isPartial: hasNextPage, loadMore, loadAll, close };
}

import { useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { api, ApiError } from "../api/client";
import { queries } from "../api/session";

const EVERY_MS = 2000;
const PATIENCE_MS = 15_000;
export const MOST_COUNTED = 99;

async function takePulse() {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const [questions, runs] = await Promise.all([
    api.get("/api/questions", { query: { limit: 1 }, signal }),
    api.get("/api/runs", { query: { status: ["running"], limit: MOST_COUNTED + 1 }, signal }),
  ]);
  return { questions: questions.total, running: runs.items.length };
}

/** Polled, so as to hold no connection. */
export function useCounts() {
  return useQuery({ queryKey: ["pulse"], queryFn: takePulse, refetchInterval: EVERY_MS });
}

/** The navigation's counts, and whether the server answers. */
export function usePulse() {
  const { data, error } = useCounts();
  const isLost = !!error && (!(error instanceof ApiError) || error.isPassing);
  // When the server is back, all that is shown is loaded again.
  useEffect(() => (isLost ? () => void queries.invalidateQueries() : undefined), [isLost]);
  return { ...data, isLost };
}

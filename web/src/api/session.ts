import { QueryClient, queryOptions, useQuery } from "@tanstack/react-query";
import { api, ApiError, token, type Schemas } from "./client";

export type Role = Schemas["Me"]["role"];

const ROLES: Role[] = ["view", "review", "run", "admin"];

export const queries = new QueryClient({
  defaultOptions: {
    // A server on loopback answers even when the browser takes itself to be offline.
    queries: {
      networkMode: "always",
      retry: (failures, error) => failures < 1 && error instanceof ApiError && error.isPassing,
    },
    mutations: { networkMode: "always" },
  },
});

// What one token has read is not for the next.
token.subscribe(() => queries.clear());

export const meQuery = queryOptions({ queryKey: ["me"], queryFn: () => api.get("/api/me") });

/** Who is signed in. No view is shown until that is known. */
export function useMe() {
  return useQuery({ ...meQuery, staleTime: Infinity }).data;
}

export function useMay(role: Role): boolean {
  const me = useMe();
  return !!me && ROLES.indexOf(me.role) >= ROLES.indexOf(role);
}

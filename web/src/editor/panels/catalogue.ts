import { useQuery } from "@tanstack/react-query";
import { type Schemas, api } from "../../api/client";
import type { Schema } from "../forms/schemas";

export interface Catalogue {
  modules: Schemas["Module"][];
  /** Of a whole pipeline. */
  schema: Schema;
}

export function useCatalogue() {
  return useQuery({
    queryKey: ["catalogue"],
    staleTime: 60_000,
    async queryFn(): Promise<Catalogue> {
      const [modules, schema] = await Promise.all([
        api.get("/api/modules"),
        api.get("/api/schema"),
      ]);
      return { modules, schema };
    },
  });
}

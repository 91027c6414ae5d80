/** What is open in the run view. It is all in the link. */
import { useParams, useSearchParams } from "react-router";
import { links } from "../app/links";

export function usePlace() {
  const { id = "", path } = useParams();
  const [search] = useSearchParams();

  /** A link to the run, or one of its steps, with these parameters changed. */
  function to(changes: Record<string, string | number | null>, step?: string) {
    const next = new URLSearchParams(search);
    for (const [name, value] of Object.entries(changes)) {
      if (value === null) next.delete(name);
      else next.set(name, String(value));
    }
    const base = step === undefined ? links.run(id) : links.step(id, step);
    return next.size ? `${base}?${next}` : base;
  }

  return {
    path,
    tab: search.get("tab"),
    status: search.get("status"),
    node: search.get("node") ?? undefined,
    row: Number(search.get("row")) || undefined,
    toTab: (tab: string) => to({ tab, status: null }, path),
    toStatus: (status: string | null) => to({ status }, path),
    toStep: (step: string) => to({}, step),
    toOnlyStep: (step: string) => to({ node: null }, step),
    toNode: (node: string) => to({ node, row: null }),
    toRow: (row: number) => to({ row, node: null }),
    toList: to({}),
    toClosed: to({ node: null, row: null }),
  };
}

import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { type Schemas, api } from "../api/client";
import type { Mark } from "../graph";
import type { Snapshot } from "./draft";
import { type Outline, nodeAt } from "./pipeline/nodes";

export interface Finding extends Pick<Schemas["Finding"], "severity" | "line" | "file"> {
  message: string;
  /** The node's id on the graph. */
  id?: string;
}

const PAUSE_MS = 250;

/** What `check` says of the draft. Until it has answered, what it said last. */
export function useFindings(name: string, { reading, outline }: Snapshot, enabled: boolean) {
  const { text, error } = reading;
  const query = useQuery({
    queryKey: ["check", name, text],
    enabled: enabled && !error,
    gcTime: 0,
    placeholderData: keepPreviousData,
    async queryFn({ signal }) {
      // The next edit aborts this, so a run of edits is checked once.
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      return placed(await api.post("/api/check", { body: { text, name }, signal }), text, outline);
    },
  });
  const findings = useMemo((): Finding[] => {
    if (!error) return query.data ?? [];
    const line = text.slice(0, error.offset).split("\n").length;
    return [{ severity: "error", message: error.message, line, file: null }];
  }, [query.data, error, text]);
  const marks = useMemo(() => marksOf(findings), [findings]);
  const current = !!error || (query.isSuccess && !query.isPlaceholderData);
  return { findings, marks, current, failure: query.error };
}

function placed(found: Schemas["Finding"][], text: string, outline: Outline): Finding[] {
  const ends = [...`${text}\n`.matchAll(/\n/g)].map(({ index }) => index);
  return found.map(({ severity, cause, remedy, line, node, file }) => {
    const named = outline.nodes.filter(({ name, id }) => name === node || id === node);
    const onLine = line ? nodeAt(outline, (ends[line - 2] ?? -1) + 1, ends[line - 1]) : undefined;
    const id = file ? undefined : (named.length === 1 ? named[0] : onLine)?.id;
    const message = `${cause.charAt(0).toUpperCase()}${cause.slice(1)} ${remedy ?? ""}`.trim();
    return { severity, message, line, file, id };
  });
}

/** Errors come first, so a node's mark is of its worst finding. */
function marksOf(findings: Finding[]): Map<string, Mark> {
  const marks = new Map<string, Mark>();
  for (const { id, severity, message } of findings) {
    if (!id) continue;
    const { finding = severity, hint } = marks.get(id) ?? {};
    marks.set(id, { finding, hint: hint ? `${hint}\n${message}` : message });
  }
  return marks;
}

import { useMemo, useState } from "react";
import { api } from "../api/client";
import { useFeed, useListener, useLive } from "./live";
import { isWithin, type Note, type StepDetail } from "./model";

export function useStep(step: string) {
  return useLive(
    ["step", step],
    (path, signal) => api.get("/api/runs/{run_id}/step", { path, query: { path: step }, signal }),
    { concerns: (path) => isWithin(path, step) },
  );
}

/** What the step has logged and emitted, with each new piece as it comes. */
export function useNotes({ step: { path }, notes }: StepDetail): Note[] {
  const feed = useFeed();
  const [heard, setHeard] = useState(feed.notes);
  useListener((events) => events.some(({ note }) => note?.step === path) && setHeard(feed.notes));
  return useMemo(() => {
    const all = [...notes, ...heard.filter((note) => note.step === path)];
    return [...new Map(all.map((note) => [`${note.number} ${note.at}`, note])).values()].sort(
      (a, b) => a.at - b.at || a.number - b.number,
    );
  }, [notes, heard, path]);
}

/** The last attempt's pieces, since a retry streams its reply from the beginning. */
export function streamOf(notes: Note[]): string {
  const emitted = notes.filter((note) => note.kind === "emitted");
  return emitted
    .filter((note) => note.attempt === emitted.at(-1)!.attempt)
    .map(({ data }) => (typeof data === "string" ? data : `${JSON.stringify(data)}\n`))
    .join("");
}

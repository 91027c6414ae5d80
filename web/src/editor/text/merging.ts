import { diffArrays } from "diff";

interface Change {
  from: number;
  to: number;
  lines: string[];
}

/** Beyond this many changed lines, comparing takes too long to wait for. */
export const MOST_CHANGED = 4000;

function changes(base: string[], text: string): Change[] {
  const lines = text.split("\n");
  const parts = diffArrays(base, lines, { maxEditLength: MOST_CHANGED });
  if (!parts) return [{ from: 0, to: base.length, lines }];
  const found: Change[] = [];
  let line = 0;
  for (const { added, removed, value } of parts) {
    const start = line;
    if (!added) line += value.length;
    if (!added && !removed) continue;
    const { from = start, lines = [] } = (found.at(-1)?.to === start && found.pop()) || {};
    found.push({ from, to: line, lines: added ? [...lines, ...value] : lines });
  }
  return found;
}

/** One text with the changes of both, unless they touch the same lines or neighbouring ones. */
export function merged(base: string, mine: string, theirs: string): string | undefined {
  const lines = base.split("\n");
  const both = [...changes(lines, mine), ...changes(lines, theirs)];
  const distinct = new Map(both.map((change) => [JSON.stringify(change), change]));
  const pieces: string[][] = [];
  let done = -1;
  for (const change of [...distinct.values()].sort((a, b) => a.from - b.from)) {
    if (change.from <= done) return;
    pieces.push(lines.slice(Math.max(done, 0), change.from), change.lines);
    done = change.to;
  }
  return [...pieces, lines.slice(Math.max(done, 0))].flat().join("\n");
}

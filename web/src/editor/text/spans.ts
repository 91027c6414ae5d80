/** Where the entries of a list or a mapping stand in the text. */

import { type ParsedNode, type YAMLMap, type YAMLSeq, isCollection, isMap } from "yaml";

export type Collection = YAMLMap.Parsed | YAMLSeq.Parsed;

export interface Entry {
  /** In block style, an item begins at the comments right above it, and ends with its line. */
  start: number;
  end: number;
  /** Where its key or its dash stands. */
  head: number;
  key: ParsedNode | null;
  node: ParsedNode | null;
}

export const isBlock = (node: ParsedNode | null): boolean => isCollection(node) && !node.flow;

export const isAbsent = (node: ParsedNode | null) => !node || node.range[0] === node.range[1];

const lineStart = (text: string, offset: number) => text.lastIndexOf("\n", offset - 1) + 1;

export function lineEnd(text: string, offset: number): number {
  const end = text.indexOf("\n", offset);
  return end < 0 ? text.length : end;
}

export const indentAt = (text: string, offset: number) =>
  " ".repeat(offset && offset - lineStart(text, offset));

export function spanOf(text: string, node: ParsedNode): [start: number, end: number] {
  if (isCollection(node) && !node.flow) {
    const entries = entriesIn(text, node);
    return [entries[0]?.start ?? 0, entries.at(-1)?.end ?? 0];
  }
  // The range of a `|` text takes in the line breaks after it.
  const [start, end] = node.range;
  return [start, start + text.slice(start, end).replace(/\n[ \n]*$/, "").length];
}

export function entriesIn(text: string, collection: Collection): Entry[] {
  const token = collection.srcToken;
  const marks = token?.type === "block-seq" ? token.items.flatMap((item) => item.start) : [];
  const dashes = marks.filter((mark) => mark.type === "seq-item-ind");
  const pairs = isMap(collection)
    ? collection.items
    : collection.items.map((value) => ({ key: null, value }));
  let floor = 0;
  return pairs.map(({ key, value: node }, index) => {
    const dash = dashes[index]?.offset;
    const head = dash ?? (key ?? node)?.range[0] ?? 0;
    const colon = key && key.range[1] + +(text[key.range[1]] === ":");
    const last = node && !isAbsent(node) ? spanOf(text, node)[1] : (colon ?? head);
    const start = dash === undefined ? head : withComments(text, dash, floor);
    floor = collection.flow ? last : lineEnd(text, last);
    return { start, end: floor, head, key, node };
  });
}

function withComments(text: string, dash: number, floor: number): number {
  const indent = indentAt(text, dash);
  let start = lineStart(text, dash);
  if (!text.startsWith(indent, start)) return dash;
  while (start > 1) {
    const above = lineStart(text, start - 1);
    if (above < floor || !text.startsWith(`${indent}#`, above)) break;
    start = above;
  }
  return start + indent.length;
}

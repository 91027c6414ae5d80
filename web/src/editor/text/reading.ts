/** From YAML to values, read as the server reads it. */

import { type Alias, type ParsedNode, isAlias, isMap, isScalar, parseDocument } from "yaml";
import { type Maybe, type Value, Verbatim, entriesOf, listOf } from "./values";

export interface Reading {
  text: string;
  root: ParsedNode | null;
  value: Maybe;
  /** For a mapping with `<<`, the keys that it takes from there. Null if their anchor is gone. */
  inherited: Map<ParsedNode, [string, Value][] | null>;
  error?: { message: string; offset: number };
}

/** The server's limit. It also stops a text whose aliases multiply without end. */
const MOST_VALUES = 2_000_000;

export const keyOf = (key: ParsedNode | null) => (isScalar(key) ? key.source : String(key));

const isMerge = (key: ParsedNode | null) =>
  isScalar(key) && key.type === "PLAIN" && key.source === "<<";

export function read(text: string): Reading {
  const document = parseDocument(text, { keepSourceTokens: true, prettyErrors: false });
  const reading: Reading = { text, root: document.contents, value: null, inherited: new Map() };
  const [first] = document.errors;
  if (first) return { ...reading, error: { message: first.message, offset: first.pos[0] } };
  const anchors = new Map<string, { value: Maybe; size: number }>();
  let count = 0;

  function aliased({ source, range }: Alias.Parsed): Maybe {
    const found = anchors.get(source);
    count += found?.size ?? 0;
    if (found && count <= MOST_VALUES) return found.value;
    const message = found ? "Aliases make too many values" : `No anchor is named ${source}`;
    reading.error ??= { message, offset: range[0] };
  }

  function valueOf(node: ParsedNode | null): Maybe {
    if (!node) return null;
    if (isAlias(node)) return aliased(node);
    const before = count++;
    const value = contentOf(node);
    if (node.anchor) anchors.set(node.anchor, { value, size: count - before });
    return value;
  }

  function contentOf(node: Exclude<ParsedNode, Alias.Parsed>): Maybe {
    if (isScalar(node)) {
      const exact = typeof node.value !== "number" || String(node.value) === node.source;
      return exact ? (node.value as Value) : new Verbatim(node.source);
    }
    if (!isMap(node)) return node.items.map(valueOf) as Value[];
    const own: [string, Maybe][] = [];
    for (const { key, value } of node.items) {
      const inner = valueOf(value);
      if (!isMerge(key)) own.push([keyOf(key), inner]);
      else {
        const sources = Array.isArray(inner) ? [...listOf(inner)].reverse() : [inner];
        reading.inherited.set(
          node,
          sources.some((each) => each === undefined) ? null : sources.flatMap(entriesOf),
        );
      }
    }
    return Object.fromEntries([...(reading.inherited.get(node) ?? []), ...own]);
  }

  reading.value = valueOf(document.contents);
  return reading;
}

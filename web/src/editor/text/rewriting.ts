/**
 * Makes a text mean another value, and copies every character that can stay. Printing the
 * library's document again would even out the spacing, and so change lines that nobody edited.
 */

import { type ParsedNode, isMap, isScalar, isSeq } from "yaml";
import { type Wanted, matchItems, matchKeys } from "./matching";
import { type Reading, keyOf, read } from "./reading";
import { type Collection, type Entry, entriesIn, indentAt, isAbsent } from "./spans";
import { isBlock, lineEnd, spanOf } from "./spans";
import { type Maybe, type Value, at, isMapping, listOf, mappingOf, same } from "./values";
import { type Style, afterKey, block, fitsOnALine, inline, item, pair } from "./writing";

/** Nothing, if the text that comes out would not mean exactly `value`. */
export function rewrite(reading: Reading, value: Value): Reading | undefined {
  // An edit under an anchor reaches its aliases too. The next round writes those out as they were.
  for (let round = 0; round < 4; round++) {
    if (same(reading.value, value) && !reading.error) return reading;
    reading = read(rewritten(reading, value));
    // Another round on a text that does not parse would write it anew, without its comments.
    if (reading.error && reading.value === null) return;
  }
}

function rewritten(reading: Reading, value: Value): string {
  const { text, root } = reading;
  if (!root || isAbsent(root)) return `${text.replace(/[^\n]$/, "$&\n")}${block(value, "")}\n`;
  const [start, end] = spanOf(text, root);
  const style = isMap(root) && root.flow && text.includes('":') ? "json" : "flow";
  const body = patched({ ...reading, style }, root, reading.value, value) ?? block(value, "");
  // Readers disagree about a `|` text whose last line has no end.
  return text.slice(0, start) + body + (text.slice(end) || "\n");
}

type Source = Reading & { style: Style };

/** The new text of a list or a mapping, unless it has to be written anew. */
function patched(source: Source, node: ParsedNode, old: Maybe, value: Value): string | undefined {
  if (!(isSeq(node) || isMap(node)) || !node.items.length) return;
  const entries = entriesIn(source.text, node);
  const wanted = wantedIn(source, node, old, value);
  if (!wanted?.length) return;
  const indent = indentAt(source.text, entries[0]?.head ?? 0);
  const texts = wanted.map((each) => {
    const entry = entries[each.from ?? -1];
    if (!entry) return added(source, node, each, indent);
    const was = at(old, [entry.key ? keyOf(entry.key) : (each.from ?? 0)]);
    return changed(source, node, entry, each.key === "<<" ? null : was, each);
  });
  return (node.flow ? joinedFlow : joinedBlock)(source.text, node, entries, wanted, texts);
}

function wantedIn(source: Source, node: Collection, old: Maybe, value: Value) {
  if (isSeq(node)) return Array.isArray(value) ? matchItems(listOf(old), value) : undefined;
  if (!isMapping(value)) return;
  // A key cannot be taken out of what `<<` gives, so then the rest is written out.
  const given = source.inherited.get(node);
  const stays = given?.every(([key]) => Object.hasOwn(value, key));
  const written = node.items.map(({ key }) => keyOf(key));
  return matchKeys(
    written,
    mappingOf(old),
    value,
    stays ? Object.fromEntries(given ?? []) : undefined,
  );
}

function added({ style }: Source, parent: Collection, { key, value }: Wanted, indent: string) {
  if (parent.flow)
    return (key === undefined ? "" : `${inline(key, style)}: `) + inline(value, style);
  if (key !== undefined) return pair(key, value, indent);
  const [first] = parent.items;
  const several =
    isMap(first) && first.items.length > 1 && Object.keys(mappingOf(value)).length > 1;
  return item(value, indent, several ? !!first.flow : undefined);
}

function changed(source: Source, parent: Collection, entry: Entry, old: Maybe, wanted: Wanted) {
  const { text } = source;
  const { key, node, start, end } = entry;
  const style = parent.flow ? source.style : "block";
  const from = key?.range[1] ?? entry.head;
  const renamed = key && wanted.key !== undefined && wanted.key !== keyOf(key);
  const head = renamed ? inline(wanted.key ?? "", style) : text.slice(start, from);
  const { value } = wanted;
  if (same(old, value)) return head + text.slice(from, end);
  const [first, last] = node && !isAbsent(node) ? spanOf(text, node) : [];
  if (node && first !== undefined) {
    const like = isScalar(node) ? node.type : undefined;
    const inPlace =
      parent.flow || (fitsOnALine(value) && !isBlock(node) && !/^BLOCK/.test(like ?? ""));
    const body = patched(source, node, old, value) ?? (inPlace && inline(value, style, like));
    if (body) return head + text.slice(from, first) + body + text.slice(last, end);
  }
  if (parent.flow) return `${head}: ${inline(value, style)}`;
  const indent = indentAt(text, entry.head);
  const fresh = key ? `:${afterKey(value, indent)}` : item(value, indent);
  const onOneLine = last !== undefined && !isBlock(node) && last <= lineEnd(text, from);
  const rest = text.slice(onOneLine ? last : from, lineEnd(text, from));
  return head + fresh.replace(/$/m, () => /\s+#.*/.exec(rest)?.[0] ?? "");
}

const gapsOf = (text: string, entries: Entry[]) =>
  entries.map(({ start }, index) => text.slice(entries[index - 1]?.end ?? start, start));

function joinedFlow(
  text: string,
  node: Collection,
  old: Entry[],
  wanted: Wanted[],
  texts: string[],
) {
  const gaps = gapsOf(text, old);
  const usual = gaps.findLast((gap) => /^\s*,\s*$/.test(gap)) ?? ", ";
  const body = texts.map(
    (each, index) => (index ? gaps[wanted[index]?.from ?? 0] || usual : "") + each,
  );
  const [start, end] = node.range;
  return text.slice(start, old[0]?.start) + body.join("") + text.slice(old.at(-1)?.end, end);
}

function joinedBlock(text: string, _: Collection, old: Entry[], wanted: Wanted[], texts: string[]) {
  const gaps = gapsOf(text, old);
  const next = `\n${indentAt(text, old[0]?.head ?? 0)}`;
  const spaced = !old[0]?.key && gaps.findLast((gap) => gap && !gap.trim());
  // A comment that stands apart, such as a heading, outlives the entry below it.
  const kept = new Set(wanted.map((each) => each.from));
  let orphans = "";
  gaps.forEach((gap, index) => {
    if (!kept.has(index)) orphans += gap.trimEnd();
    else [gaps[index], orphans] = [orphans + gap, ""];
  });
  const body = texts.map(
    (each, index) => (gaps[wanted[index]?.from ?? 0] || spaced || next) + each,
  );
  return body.join("").trimStart() + orphans;
}

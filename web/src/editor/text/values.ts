/** A pipeline as plain values. They are never changed: an edit makes new ones. */

/** A number whose digits matter, such as `007` or `1.10`. As an id or a version, it is text. */
export class Verbatim {
  constructor(readonly source: string) {}
  toString() {
    return this.source;
  }
}

export type Value = string | number | boolean | null | Verbatim | Value[] | Mapping;
export type Mapping = { [key: string]: Value | undefined };
export type Maybe = Value | undefined;
export type Path = readonly (string | number)[];

export const isMapping = (value: unknown): value is Mapping =>
  typeof value === "object" && !!value && !Array.isArray(value) && !(value instanceof Verbatim);

export const isNested = (value: Maybe): value is Value[] | Mapping =>
  Array.isArray(value) || isMapping(value);

export const mappingOf = (value: Maybe): Mapping => (isMapping(value) ? value : {});

export const listOf = (value: Maybe): Value[] =>
  Array.isArray(value) ? value : value == null ? [] : [value];

export const textOf = (value: Maybe) => (value == null || isNested(value) ? "" : String(value));

export const entriesOf = (value: Maybe) => Object.entries(mappingOf(value)) as [string, Value][];

export function same(a: Maybe, b: Maybe): boolean {
  if (a === b) return true;
  if (a instanceof Verbatim && b instanceof Verbatim) return a.source === b.source;
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((item, index) => same(item, b[index]));
  if (!isMapping(a) || !isMapping(b)) return false;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => same(a[key], at(b, [key])));
}

export function at(value: Maybe, [key, ...rest]: Path): Maybe {
  if (key === undefined) return value;
  return isNested(value) && Object.hasOwn(value, key)
    ? at((value as Mapping)[key], rest)
    : undefined;
}

/** By custom these come last, so a new key goes before them. */
const LAST = ["next", "modules"];

/** `undefined` removes the key. */
export function withKey(mapping: Maybe, key: string, value: Maybe): Mapping {
  const entries = entriesOf(mapping);
  const index = entries.findIndex(([name]) => name === key);
  const added: [string, Value][] = value === undefined ? [] : [[key, value]];
  if (index >= 0) entries.splice(index, 1, ...added);
  else entries.splice(entries.length - +LAST.includes(entries.at(-1)?.[0] ?? ""), 0, ...added);
  return Object.fromEntries(entries);
}

export const withKeyRenamed = (mapping: Maybe, from: string, to: string): Mapping =>
  Object.fromEntries(entriesOf(mapping).map(([key, value]) => [key === from ? to : key, value]));

export const unlessEmpty = <T extends Value[] | Mapping>(value: T) =>
  Object.keys(value).length ? value : undefined;

/** `undefined` removes what is there, and any mapping that this leaves empty. */
export function updated(value: Maybe, [key, ...rest]: Path, change: (old: Maybe) => Maybe): Maybe {
  if (key === undefined) return change(value);
  const old = at(value, [key]);
  const inner = updated(old, rest, change);
  if (inner === old) return value;
  if (typeof key === "string") return unlessEmpty(withKey(value, key, inner));
  const list = [...listOf(value)];
  list.splice(key, 1, ...(inner === undefined ? [] : [inner]));
  return list;
}

export function unusedName(wanted: string, taken: Iterable<string>): string {
  const names = new Set(taken);
  let name = wanted;
  for (let number = 2; names.has(name); number++) name = `${wanted}_${number}`;
  return name;
}

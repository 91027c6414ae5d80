/** Which entry of the text each entry of an edited list or mapping comes from. */

import {
  type Mapping,
  type Value,
  at,
  entriesOf,
  isMapping,
  isNested,
  same,
  textOf,
} from "./values";

export interface Wanted {
  /** Its position in the text; none if it is new. */
  from?: number;
  key?: string;
  value: Value;
}

export function matchItems(old: Value[], items: Value[]): Wanted[] {
  const wanted: Wanted[] = items.map((value) => ({ value }));
  const free = new Set(old.keys());
  const open = () => wanted.filter((each) => each.from === undefined);

  function matchBy(alike: (a: Value, b: Value) => boolean) {
    for (const each of open()) {
      for (const index of free) {
        if (!alike(old[index] as Value, each.value)) continue;
        free.delete((each.from = index));
        break;
      }
    }
  }

  const id = (value: Value) => textOf(at(value, ["id"]));
  matchBy((a, b) => a === b);
  matchBy((a, b) => isNested(a) && (id(a) ? id(a) === id(b) : same(a, b)));
  matchBy((a, b) => isMapping(a) && !id(a) && same(entriesOf(a)[0], entriesOf(b)[0]));
  // As many came as went, so they were changed where they stand.
  if (open().length === free.size) matchBy(() => true);
  return wanted;
}

/** `written` are the keys in the text, and `inherited` is what its `<<` gives, if that stays. */
export function matchKeys(
  written: string[],
  old: Mapping,
  mapping: Mapping,
  inherited?: Mapping,
): Wanted[] {
  const before = Object.keys(old);
  const after = entriesOf(mapping);
  const renamed = new Map<string, string>();
  after.forEach(([key], index) => {
    const was = before[index];
    if (was && written.includes(was) && !Object.hasOwn(mapping, was) && !Object.hasOwn(old, key))
      renamed.set(was, key);
  });
  const wanted: Wanted[] = written.flatMap((was, from) => {
    const key = renamed.get(was) ?? was;
    const value = key === "<<" && inherited ? null : at(mapping, [key]);
    return value === undefined ? [] : [{ from, key, value }];
  });
  let place = +(wanted[0]?.key === "<<");
  for (const [key, value] of after) {
    const index = wanted.findIndex((each) => each.key === key);
    if (index >= 0) place = index + 1;
    else if (!same(at(inherited, [key]), value)) wanted.splice(place++, 0, { key, value });
  }
  return wanted;
}

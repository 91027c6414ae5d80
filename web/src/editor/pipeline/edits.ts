/** What the graph can do to a pipeline. Each edit takes its value and gives the next. */

import type { Mapping, Maybe, Path, Value } from "../text/values";
import { at, isMapping, listOf, textOf, unlessEmpty, updated, withKey } from "../text/values";
import { type Node, isRouter, namesIn, rulesOf } from "./nodes";
import { renamedResults } from "./results";

export type Edit = (pipeline: Maybe) => Maybe;

export const set =
  (path: Path, value: Maybe): Edit =>
  (pipeline) =>
    updated(pipeline, path, () => value);

export const add =
  (group: Node | undefined, node: Mapping): Edit =>
  (pipeline) =>
    updated(pipeline, [...(group?.path ?? []), "modules"], (nodes) => [...listOf(nodes), node]);

/** From a router it is a rule, whose condition is still to be filled in. */
export const connect =
  ({ path }: Node, target: string): Edit =>
  (pipeline) =>
    updated(pipeline, path, (node) => {
      if (isRouter(node)) return withRule(node, { condition: "", target });
      const key = at(node, ["routes"]) ? "routes" : "next";
      return updated(node, [key], (old) => (old == null ? target : [...listOf(old), target]));
    });

export const isDefault = (rule: Maybe) => isMapping(rule) && "default" in rule;

export function withRule(router: Maybe, rule: Mapping): Maybe {
  const rules = rulesOf(router);
  const place = rules.findIndex(isDefault);
  return set(
    ["config", "rules"],
    rules.toSpliced(place < 0 ? rules.length : place, 0, rule),
  )(router);
}

export const disconnect =
  ({ path }: Node, target: string): Edit =>
  (pipeline) =>
    updated(pipeline, path, (node) => relinked(node, target));

export const remove =
  (node: Node): Edit =>
  (pipeline) =>
    updated(redirected(pipeline, node), node.path, () => undefined);

export const rename =
  (node: Node, name: string): Edit =>
  (pipeline) => {
    const linked = set([...node.path, "id"], name)(redirected(pipeline, node, name));
    return updated(linked, node.path.slice(0, -2), (owner) =>
      renamedResults(owner, node.name, name),
    );
  };

/** Whatever led to the node leads to `to`, or is gone. */
function redirected(pipeline: Maybe, { path, name }: Node, to?: string): Maybe {
  const inList = updated(pipeline, path.slice(0, -2), (owner) => {
    const nodes = listOf(at(owner, ["modules"])).map((node) => relinked(node, name, to) ?? node);
    return updated(withKey(owner, "modules", nodes), ["start"], (ids) => swapped(ids, name, to));
  });
  // A default handler is found by name in every list, so another node may be meant as well.
  return timesNamed(pipeline, name) > 1
    ? inList
    : updated(inList, ["defaults", "on_error", "goto"], (id) => swapped(id, name, to));
}

const timesNamed = (owner: Maybe, name: string): number =>
  listOf(at(owner, ["modules"])).reduce<number>(
    (sum, node) => sum + +(textOf(at(node, ["id"])) === name) + timesNamed(node, name),
    0,
  );

function relinked(node: Maybe, from: string, to?: string): Maybe {
  const swap = (value: Maybe, path: Path) => updated(value, path, (ids) => swapped(ids, from, to));
  const plain = [["next"], ["routes"], ["on_error", "goto"]].reduce(swap, node);
  if (!isRouter(node)) return plain;
  const rules = rulesOf(node).flatMap((rule) => {
    const moved = [["target"], ["default"]].reduce(swap, rule);
    const leads = (at(moved, ["target"]) ?? at(moved, ["default"])) !== undefined;
    return moved === rule || leads ? [moved as Value] : [];
  });
  const withDefault = swap(plain, ["config", "default"]);
  const isList = Array.isArray(at(node, ["config", "rules"]));
  return isList ? set(["config", "rules"], rules)(withDefault) : withDefault;
}

function swapped(ids: Maybe, from: string, to?: string): Maybe {
  if (!namesIn(ids).includes(from)) return ids;
  if (!Array.isArray(ids)) return to;
  return unlessEmpty(ids.flatMap((id) => (textOf(id) !== from ? [id] : to ? [to] : [])));
}

import type { Schemas } from "../../api/client";
import { type Maybe, at, mappingOf, textOf } from "../text/values";
import { type Node, type Outline, isRouter } from "./nodes";
import { resultOf } from "./results";

const MOST = 100;

const keysOf = (value: Maybe) => Object.keys(mappingOf(value));

/** Names to suggest at a node, the nearest first. `check` has the last word on them. */
export function fieldsBefore(outline: Outline, node: Node, modules: Schemas["Module"][]): string[] {
  const entering = Map.groupBy(outline.edges, (edge) => edge.target);
  const reached = new Set([node]);
  const names: string[] = [];
  for (const each of reached) {
    const owner = outline.byId.get(each.parent ?? "");
    const before = entering.get(each.id)?.flatMap(({ source }) => outline.byId.get(source) ?? []);
    for (const next of [...(before ?? []), ...(owner ? [owner] : [])]) reached.add(next);
    const around = `${node.id}/`.startsWith(`${each.id}/`);
    if (!around && !isRouter(each.value)) names.push(...written(each, modules));
    if (around && each.for_each != null) names.push(textOf(each.value.as) || "item", "index");
    if (names.length > MOST) break;
  }
  const given = ["inputs", "context"].flatMap((key) => keysOf(at(outline.pipeline, [key])));
  return [...new Set([...names, ...given])];
}

function written({ name, type, value }: Node, modules: Schemas["Module"][]): string[] {
  const key = textOf(value.output_to_context ?? at(value, ["config", "output_to_context"]));
  if (key) return [key];
  const declared = type === "set" ? value.config : at(value, ["config", "fields"]);
  const gives = modules.find((module) => module.name === type)?.gives ?? [];
  const merged = ["set", "human", "wait"].includes(type ?? "") ? keysOf(declared) : gives;
  return merged.length && value.for_each == null ? merged : [resultOf(name)];
}

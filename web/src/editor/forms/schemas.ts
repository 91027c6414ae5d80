/** What a JSON Schema allows, as far as a form needs to know. */

import { read } from "../text/reading";
import { type Maybe, type Value, Verbatim } from "../text/values";

export interface Schema {
  $ref?: string;
  $defs?: Record<string, Schema>;
  anyOf?: Schema[];
  type?: string | string[];
  format?: string;
  enum?: Value[];
  const?: Value;
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  default?: Value;
  description?: string;
}

export interface Allowed {
  types: Set<string>;
  choices: Value[];
  /** The form of a mapping, if its keys are known. */
  record?: Schema;
  item?: Schema;
  secret: boolean;
}

const EVERY_TYPE = ["string", "number", "boolean", "array", "object"];

export function allowed(schema: Schema, root: Schema): Allowed {
  const branches = branchesOf(schema, root);
  const listed = (each: Schema) => each.enum ?? (each.const === undefined ? [] : [each.const]);
  const open = branches.filter((each) => !listed(each).length);
  const types = open.flatMap(({ type }) => type ?? EVERY_TYPE).filter((type) => type !== "null");
  return {
    types: new Set(types.map((type) => (type === "integer" ? "number" : type))),
    choices: branches.flatMap(listed).filter((choice) => choice !== null),
    record: branches.find((each) => each.properties),
    item: branches.find((each) => each.items)?.items,
    secret: branches.some((each) => each.format === "password"),
  };
}

function branchesOf(schema: Schema, root: Schema, depth = 0): Schema[] {
  const target = schema.$ref && root.$defs?.[schema.$ref.replace("#/$defs/", "")];
  const inner = target ? [target] : schema.anyOf;
  // A schema may refer to itself.
  return inner && depth < 8 ? inner.flatMap((each) => branchesOf(each, root, depth + 1)) : [schema];
}

/** What was typed in a plain box. An empty one leaves the key out. */
export function scalarOf(text: string, types: ReadonlySet<string>): Maybe {
  if (!text) return;
  if (types.has("boolean") && (text === "true" || text === "false")) return text === "true";
  if (!types.has("number") || !/^-?(0|[1-9]\d*)(\.\d+)?$/.test(text)) return text;
  return String(Number(text)) === text ? Number(text) : new Verbatim(text);
}

export const isTemplate = (text: string) => /^\s*\{[{%]/.test(text);

/** What was typed as YAML. A template needs no quotes here. */
export const valueOf = (text: string): { value: Maybe; error?: { message: string } } =>
  isTemplate(text) || !text.trim() ? { value: text.trim() || undefined } : read(text);

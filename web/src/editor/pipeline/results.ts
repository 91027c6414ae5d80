/** The templates that read a node's result by its id: `<id>_output` and `outputs["<id>"]`. */

import type { Maybe, Value } from "../text/values";
import { at, entriesOf, isMapping, listOf, textOf } from "../text/values";

export const NAME = String.raw`[\p{L}_][\p{L}\p{N}_]*`;
export const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`;

const TAG = /\{%-? *raw *-?%\}.*?\{%-? *endraw *-?%\}|(\{\{.*?\}\}|\{%.*?%\})/gs;
const TOKEN = new RegExp(
  String.raw`outputs\[ *(${QUOTED}) *\]|outputs\.(${NAME})|${QUOTED}|\.?${NAME}`,
  "gu",
);
const IS_NAME = new RegExp(`^${NAME}$`, "u");
/** Their whole text is an expression. */
const EXPRESSIONS = ["when", "for_each", "condition"];

export const resultOf = (id: string) =>
  IS_NAME.test(id) ? `${id}_output` : `outputs[${JSON.stringify(id)}]`;

/** `owner` is the pipeline or the group that has the node among its `modules`. */
export function renamedResults(owner: Maybe, from: string, to: string): Maybe {
  function inExpression(text: string): string {
    return text.replace(TOKEN, (token, quoted?: string, name?: string) => {
      const key = quoted?.slice(1, -1) ?? name;
      if (key === undefined) return token === `${from}_output` ? resultOf(to) : token;
      if (key !== from) return token;
      const quote = quoted?.[0] === "'" && !/['\\]/.test(to) ? `'${to}'` : JSON.stringify(to);
      return name && IS_NAME.test(to) ? `outputs.${to}` : `outputs[${quote}]`;
    });
  }

  function inValue(value: Value, key: string): Value {
    if (Array.isArray(value)) return value.map((each) => inValue(each, ""));
    if (isMapping(value)) return mapped(value, inValue);
    if (typeof value !== "string" || !value.includes(from) || key === "code") return value;
    if (key === "input_from_context")
      return `${value}.`.startsWith(`${from}_output.`) ? to + value.slice(from.length) : value;
    const text = value.replace(TAG, (all, tag?: string) => (tag ? inExpression(tag) : all));
    return EXPRESSIONS.includes(key) ? inExpression(text) : text;
  }

  function inNode(node: Value): Value {
    // Inside a group that has a node of the same id, the name means that one.
    const hides = listOf(at(node, ["modules"])).some((each) => textOf(at(each, ["id"])) === from);
    return mapped(node, (value, key) => {
      if (key === "modules" || key === "output") return hides ? value : inside(value, key);
      return key === "description" ? value : inValue(value, key);
    });
  }

  function inside(value: Value, key: string): Value {
    if (key === "modules" && Array.isArray(value)) return value.map(inNode);
    return key === "output" ? inValue(value, key) : value;
  }

  return mapped(owner ?? null, inside);
}

const mapped = (value: Value, change: (inner: Value, key: string) => Value): Value =>
  isMapping(value)
    ? Object.fromEntries(entriesOf(value).map(([key, inner]) => [key, change(inner, key)]))
    : value;

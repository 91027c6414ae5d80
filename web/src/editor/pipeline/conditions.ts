/** A simple condition, as a field, an operator and a value. */

import { NAME, QUOTED } from "./results";

export const OPERATORS = ["==", "!=", "<", "<=", ">", ">=", "contains", "true", "false"] as const;
export type Operator = (typeof OPERATORS)[number];

export interface Comparison {
  field: string;
  operator: Operator;
  /** As it is typed: a number, true or false, `{{ field }}`, or else text. */
  value: string;
}

const PATH = String.raw`(?!(?:[Tt]rue|[Ff]alse|[Nn]one)\b)${NAME}(?:\.${NAME}|\[(?:\d+|${QUOTED})\])*`;
const FIELD = String.raw`\{\{ *${PATH} *\}\}|${PATH}`;
const CONSTANT = String.raw`-?(?:0|[1-9]\d*)(?:\.\d+)?|true|false`;
const OPERAND = `${CONSTANT}|${QUOTED}|${FIELD}`;
const whole = (pattern: string) => new RegExp(`^ *(?:${pattern}) *$`, "u");
const FORMS = [
  whole(`(?<field>${FIELD}) *(?<operator>[=!<>]=|[<>]) *(?<value>${OPERAND})`),
  whole(`(?<value>${OPERAND}) +(?<operator>in) +(?<field>${FIELD})`),
  whole(`(?:(?<operator>not) +)?(?<field>${FIELD})`),
];
const WORDS: Record<string, Operator> = { in: "contains", not: "false", "": "true" };

const bare = (text: string) => text.replace(/^ *\{\{ *([^{}]*?) *\}\} *$/, "$1");

export const takesValue = (operator: Operator) => operator !== "true" && operator !== "false";

/** Nothing, if it takes more than these three parts to say. */
export function comparisonOf(condition: string): Comparison | undefined {
  if (!condition) return { field: "", operator: "==", value: "" };
  const parts = FORMS.map((form) => form.exec(bare(condition))?.groups).find(Boolean);
  if (!parts) return;
  const { field = "", operator = "", value = "" } = parts;
  return {
    field: bare(field),
    operator: WORDS[operator] ?? (operator as Operator),
    value: typed(value),
  };
}

export function conditionOf({ field, operator, value }: Comparison): string {
  if (!field) return "";
  if (!takesValue(operator)) return operator === "true" ? field : `not ${field}`;
  const other = operand(value);
  return operator === "contains" ? `${other} in ${field}` : `${field} ${operator} ${other}`;
}

function typed(source: string): string {
  if (whole(FIELD).test(source)) return `{{ ${bare(source)} }}`;
  // Text keeps its quotes where it would be something else without them, as '5' would.
  const text = source.slice(1, -1);
  return /^['"]/.test(source) && operand(text) === `'${text}'` ? text : source;
}

function operand(text: string): string {
  if (whole(`${CONSTANT}|${QUOTED}`).test(text)) return text.trim();
  if (bare(text) !== text && whole(PATH).test(bare(text))) return bare(text);
  return `'${text.replace(/['\\]/g, "\\$&")}'`;
}

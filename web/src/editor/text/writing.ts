/** YAML for values that the text does not have yet. */

import { type Scalar, parseDocument } from "yaml";
import { type Value, entriesOf, isMapping, isNested } from "./values";

/** `json` is flow style with every text in quotes. */
export type Style = "block" | "flow" | "json";

const PLAIN = {
  block: /^(?!<<)[\p{L}\p{N}_][^\p{C}\p{Zl}\p{Zp}{}#]*$/u,
  flow: /^[\p{L}\p{N}_][\p{L}\p{N}_ ./-]*$/u,
  json: /(?!)/,
};
/** What some readers of YAML take for a line break, or refuse. */
const UNPRINTABLE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

function scalar(text: string, style: Style, like?: Scalar.Type): string {
  const quoted = JSON.stringify(text).replace(
    UNPRINTABLE,
    (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  if (like === "QUOTE_SINGLE" && !quoted.includes("\\")) return `'${text.replaceAll("'", "''")}'`;
  if (like === "QUOTE_DOUBLE" || !PLAIN[style].test(text)) return quoted;
  const { contents, errors } = parseDocument(text);
  return !errors.length && contents?.toJSON() === text ? text : quoted;
}

/** On one line. `like` is the kind of quotes to keep. */
export function inline(value: Value, style: Style, like?: Scalar.Type): string {
  const inner = style === "json" ? style : "flow";
  if (Array.isArray(value)) return `[${value.map((item) => inline(item, inner)).join(", ")}]`;
  if (isMapping(value))
    return `{${entriesOf(value)
      .map(([key, item]) => `${scalar(key, inner)}: ${inline(item, inner)}`)
      .join(", ")}}`;
  return typeof value === "string" ? scalar(value, style, like) : String(value);
}

const hasLines = (value: Value): value is string =>
  typeof value === "string" &&
  /^\S.*\n/.test(value) &&
  /\S\n?$/.test(value) &&
  !/[^\P{C}\n]|[\p{Zl}\p{Zp}]/u.test(value);

export const fitsOnALine = (value: Value) =>
  Array.isArray(value) ? !value.some(isNested) : !entriesOf(value).length && !hasLines(value);

/** What follows the colon of a key that stands after `indent`. */
export function afterKey(value: Value, indent: string): string {
  const deeper = `${indent}  `;
  if (hasLines(value)) {
    const lines = value.replace(/\n$/, "").replace(/^(?=.)/gm, deeper);
    return ` |${value.endsWith("\n") ? "" : "-"}\n${lines}`;
  }
  return fitsOnALine(value) ? ` ${inline(value, "block")}` : `\n${deeper}${block(value, deeper)}`;
}

export const pair = (key: string, value: Value, indent: string) =>
  `${inline(key, "block")}:${afterKey(value, indent)}`;

/** A router's rule reads best on one line, and a node on several. */
export function item(value: Value, indent: string, flow?: boolean): string {
  const entries = entriesOf(value);
  flow ??= entries.length > 1 && entries.every(([key, each]) => key !== "id" && fitsOnALine(each));
  return `- ${entries.length && !flow ? block(value, `${indent}  `) : inline(value, "block")}`;
}

/** Every line but the first begins with `indent`. */
export function block(value: Value, indent: string): string {
  if (!isNested(value) || fitsOnALine(value)) return inline(value, "block");
  const lines = Array.isArray(value)
    ? value.map((each) => item(each, indent))
    : entriesOf(value).map(([key, each]) => pair(key, each, indent));
  return lines.join(`\n${indent}`);
}

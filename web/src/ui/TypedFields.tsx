/** The controls for a pipeline's inputs, or a question's fields. The server parses what is typed. */
import { useId, type ChangeEvent, type ReactNode } from "react";
import type { Schemas } from "../api/client";
import { dataIn } from "../api/exact";
import { Field } from "./Field";
import { useT } from "./strings";

type FormField = Schemas["FormField"];

/** The text of each field that has been touched. */
export type Draft = Readonly<Record<string, string>>;

const MOST_RADIOS = 6;

const kindOf = (field: FormField) => /^\w+/.exec(field.type)?.[0] ?? "any";
const typedIn = (draft: Draft, { name }: FormField) =>
  Object.hasOwn(draft, name) ? draft[name] : undefined;

export function textOf(value: unknown): string {
  if (value == null) return "";
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

function valueOf(field: FormField, text: string): unknown {
  if (field.choices) return field.choices.find((choice) => textOf(choice) === text) ?? null;
  return kindOf(field) === "any" ? dataIn(text) : text;
}

/**
 * What to send, with `text: true`. An untouched field is left out, so that it takes its exact
 * default and not the masked one that was shown.
 */
export function valuesOf(fields: readonly FormField[], draft: Draft): Record<string, unknown> {
  return Object.fromEntries(
    fields.flatMap((field) => {
      const text = typedIn(draft, field);
      return text === undefined ? [] : [[field.name, valueOf(field, text)]];
    }),
  );
}

interface Props {
  fields: readonly FormField[];
  draft: Draft;
  onChange: (draft: Draft) => void;
  disabled?: boolean;
}

/** Goes inside a `<form className="stack">`. */
export function TypedFields({ fields, draft, onChange, disabled }: Props) {
  return fields.map((field) => (
    <Control
      key={field.name}
      field={field}
      disabled={disabled}
      value={typedIn(draft, field) ?? textOf(field.default)}
      onChange={(event) => onChange({ ...draft, [field.name]: event.target.value })}
    />
  ));
}

interface ControlProps {
  field: FormField;
  value: string;
  disabled?: boolean;
  onChange: (
    event: ChangeEvent<HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement>,
  ) => void;
}

function Control({ field, ...own }: ControlProps) {
  const t = useT();
  const kind = kindOf(field);
  // The server reads an empty field as the default, which is not what clearing it would mean.
  const required = field.default == null ? field.required : kind !== "str";
  const control = { ...own, required };
  const type = field.choices || ["str", "bool"].includes(kind) ? "" : field.type.replace(/\?$/, "");
  const note = [type, !field.required && field.default == null && t.optional]
    .filter(Boolean)
    .join(" · ");
  const labelled = { label: field.name, note, hint: field.description };

  const yesOrNo: Option[] | undefined =
    kind === "bool"
      ? [
          ["true", t.yes],
          ["false", t.no],
        ]
      : undefined;
  const options = field.choices?.map((it): Option => [textOf(it), textOf(it)]) ?? yesOrNo;
  if (!options) return <Field {...labelled}>{textControl(kind, control)}</Field>;
  if (!field.required && field.default == null) options.push(["", t.none]);
  if (options.length <= MOST_RADIOS) return <Radios {...labelled} {...control} options={options} />;
  return (
    <Field {...labelled}>
      <select {...control}>
        {field.required && (
          <option value="" disabled>
            {t.choose}
          </option>
        )}
        {options.map(([value, word]) => (
          <option key={value} value={value}>
            {word}
          </option>
        ))}
      </select>
    </Field>
  );
}

type Option = [value: string, word: string];
type Plain = Omit<ControlProps, "field"> & { required: boolean };

function textControl(kind: string, control: Plain) {
  if (kind === "str") return <textarea rows={2} {...control} />;
  if (["list", "dict", "any"].includes(kind)) {
    const example = { list: '["a", "b"]', dict: '{"key": "value"}' }[kind];
    return (
      <textarea className="mono" rows={4} spellCheck={false} placeholder={example} {...control} />
    );
  }
  if (kind === "date") return <input type="date" {...control} />;
  if (kind === "datetime") return <input placeholder="2024-01-31T09:30:00Z" {...control} />;
  // Not type="number", which drops what it cannot read where the server would explain.
  return <input autoComplete="off" {...control} />;
}

function Radios(
  props: Plain & { label: string; note: string; hint: ReactNode; options: Option[] },
) {
  const { label, note, hint, options, value: chosen, ...control } = props;
  const name = useId();
  return (
    <fieldset className="field">
      <legend className="field-head">
        <span className="field-name">{label}</span>
        {note && <small>{note}</small>}
      </legend>
      <div className="choices">
        {options.map(([value, word]) => (
          <label key={value}>
            <input type="radio" name={name} value={value} checked={value === chosen} {...control} />
            {word}
          </label>
        ))}
      </div>
      {hint && <small>{hint}</small>}
    </fieldset>
  );
}

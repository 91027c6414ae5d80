/** The control for one key, chosen by its schema and by what it holds now. */

import { Braces, Plus } from "lucide-react";
import { useState } from "react";
import { Button, Field } from "../../ui";
import { useT } from "../strings";
import { type Maybe, isMapping, listOf, textOf, unlessEmpty } from "../text/values";
import { type Bound, keyIn } from "./bound";
import { Pairs, Yaml } from "./Open";
import { type Allowed, type Schema, allowed, isTemplate, scalarOf } from "./schemas";
import { Text } from "./Text";

interface Props extends Bound {
  name: string;
  schema: Schema;
  /** The schema that holds the definitions. */
  root: Schema;
  required?: boolean;
}

export function Setting(props: Props) {
  const t = useT();
  const { name, schema, root, required, value, onChange } = props;
  const [raw, setRaw] = useState(false);
  const may = allowed(schema, root);
  const kind = raw ? "yaml" : kindOf(may, value);
  const hint = schema.description?.replaceAll("`", "");
  const note = (
    <>
      {required && t.required}
      <Button
        small
        variant="ghost"
        icon={Braces}
        label={t.raw(name)}
        aria-pressed={raw}
        onClick={() => setRaw(!raw)}
      />
    </>
  );
  if (kind !== "record" && kind !== "pairs")
    return (
      <Field label={name} note={note} hint={hint}>
        <Control
          kind={kind}
          may={may}
          value={value}
          onChange={onChange}
          usual={textOf(schema.default)}
        />
      </Field>
    );
  return (
    <div className="field" role="group" aria-label={name}>
      <div className="field-head">
        <span className="field-name">{name}</span>
        <small>{note}</small>
      </div>
      {hint && <small>{hint}</small>}
      {may.record ? <Inner {...props} schema={may.record} /> : <Pairs {...props} />}
    </div>
  );
}

type Kind = "choice" | "text" | "lines" | "record" | "pairs" | "yaml";

function kindOf({ types, choices, record, item }: Allowed, value: Maybe): Kind {
  const scalar = types.has("string") || types.has("number");
  const mapping = record ? "record" : "pairs";
  const lines = item?.type === "string" && listOf(value).every((each) => /^.+$/.test(textOf(each)));
  if (isMapping(value)) return types.has("object") ? mapping : "yaml";
  if (Array.isArray(value)) return lines ? "lines" : "yaml";
  if (scalar) return "text";
  if (choices.length || types.has("boolean")) return isTemplate(textOf(value)) ? "text" : "choice";
  if (value != null) return "yaml";
  return types.has("object") ? mapping : lines ? "lines" : "yaml";
}

function Control(props: Bound & { kind: Kind; may: Allowed; usual: string }) {
  const t = useT();
  const { usual, kind, may, value, onChange, ...about } = props;
  if (kind === "choice") {
    const choices = [...may.choices, ...(may.types.has("boolean") ? [true, false] : [])];
    const words = new Set([...choices, ...listOf(value)].map(textOf));
    return (
      <select
        {...about}
        value={textOf(value)}
        onChange={({ target }) => onChange(choices.find((each) => textOf(each) === target.value))}
      >
        <option value="">{t.byDefault(usual)}</option>
        {[...words].map((word) => (
          <option key={word}>{word}</option>
        ))}
      </select>
    );
  }
  if (kind === "lines") {
    const commit = (text: string) => onChange(unlessEmpty(text.split("\n").filter(Boolean)));
    const shown = listOf(value).map(textOf).join("\n");
    return <Text {...about} lines placeholder={t.onePerLine} value={shown} onCommit={commit} />;
  }
  if (kind === "yaml") return <Yaml {...about} value={value} onChange={onChange} />;
  return (
    <Text
      {...about}
      lines={may.types.has("string")}
      placeholder={may.secret ? "{{ secrets.NAME }}" : usual || may.choices.join(" | ")}
      value={textOf(value)}
      onCommit={(text) => onChange(scalarOf(text, may.types))}
    />
  );
}

/** Shut while it is empty, which also ends a schema that refers to itself. */
function Inner(props: Props) {
  const t = useT();
  const [open, setOpen] = useState(false);
  const { properties = {}, required = [] } = props.schema;
  if (!open && props.value == null)
    return (
      <Button small icon={Plus} onClick={() => setOpen(true)}>
        {t.fillIn}
      </Button>
    );
  return (
    <div className="stack form-inner">
      {Object.entries(properties).map(([name, schema]) => (
        <Setting
          key={name}
          name={name}
          schema={schema}
          root={props.root}
          required={required.includes(name)}
          {...keyIn(props, name)}
        />
      ))}
    </div>
  );
}

/** The `inputs` of a pipeline, or the `fields` of a question. */

import { Ellipsis, Plus, X } from "lucide-react";
import { useState } from "react";
import { Button } from "../../ui";
import { useT } from "../strings";
import { type Maybe, isMapping, mappingOf, textOf, unusedName } from "../text/values";
import { type Bound, keyIn } from "./bound";
import { KeyName } from "./Open";
import type { Schema } from "./schemas";
import { Setting } from "./Setting";

const TYPES = { str: "string", int: "number", float: "number", bool: "boolean", date: "string", datetime: "string", decimal: "string", path: "string", list: "array", dict: "object", any: undefined }; // prettier-ignore
type Type = keyof typeof TYPES;

const OPTIONAL = / *(\?|\| *(None|null))$/;

export function Declared({ label, add, ...all }: Bound & { label: string; add: string }) {
  const names = Object.keys(mappingOf(all.value));
  return (
    <div className="field" role="group" aria-label={label}>
      <span className="field-name">{label}</span>
      {names.map((name, index) => (
        <Declaration key={index} name={name} all={all} />
      ))}
      <Button
        small
        icon={Plus}
        onClick={() => keyIn(all, unusedName("field", names)).onChange("str")}
      >
        {add}
      </Button>
    </div>
  );
}

function Declaration({ name, all }: { name: string; all: Bound }) {
  const t = useT();
  const own = keyIn(all, name);
  const [open, setOpen] = useState(isMapping(own.value));
  // A type alone is written in short.
  const long: Bound = {
    value: isMapping(own.value) ? own.value : { type: own.value ?? "any" },
    onChange(spec: Maybe) {
      const { type = "any", ...rest } = mappingOf(spec);
      own.onChange(Object.keys(rest).length ? spec : type);
    },
  };
  const type = keyIn(long, "type");
  const written = textOf(type.value) || "any";
  const kind = written.replace(OPTIONAL, "");
  const optional = OPTIONAL.test(written);
  const setType = (kind: string, optional: boolean) => type.onChange(optional ? `${kind}?` : kind);
  const known = (each: string): each is Type => Object.hasOwn(TYPES, each);
  const one: Schema = { type: known(kind) ? TYPES[kind] : undefined };
  const details = {
    default: one,
    choices: { type: "array", items: one },
    description: { type: "string" },
  };
  return (
    <div className="form-card" role="group" aria-label={name}>
      <div className="form-line form-declaration">
        <KeyName name={name} {...all} />
        <select
          aria-label={t.type}
          value={kind}
          onChange={(event) => setType(event.target.value, optional)}
        >
          {[...new Set([...Object.keys(TYPES), kind])].map((each) => (
            <option key={each} value={each}>
              {known(each) ? t.types[each] : each}
            </option>
          ))}
        </select>
        <Button
          small
          variant="ghost"
          icon={Ellipsis}
          label={t.details}
          aria-expanded={open}
          onClick={() => setOpen(!open)}
        />
        <Button
          small
          variant="ghost"
          icon={X}
          label={t.removeNamed(name)}
          onClick={() => own.onChange(undefined)}
        />
      </div>
      {open && (
        <>
          <label className="row">
            <input type="checkbox" checked={optional} onChange={() => setType(kind, !optional)} />
            {t.optional}
          </label>
          {Object.entries(details).map(([key, schema]) => (
            <Setting key={key} name={key} schema={schema} root={{}} {...keyIn(long, key)} />
          ))}
        </>
      )}
    </div>
  );
}

import { type ReactNode, useState } from "react";
import { type Bound, keyIn } from "../forms/bound";
import type { Schema } from "../forms/schemas";
import { Setting } from "../forms/Setting";
import { at } from "../text/values";

interface KeysProps extends Bound {
  keys: string[];
  schema: Schema;
  root?: Schema;
}

/** Some of a mapping's keys. */
export function Keys({ keys, schema, root = schema, ...bound }: KeysProps) {
  return keys.map((name) => (
    <Setting
      key={name}
      name={name}
      root={root}
      schema={schema.properties?.[name] ?? {}}
      required={schema.required?.includes(name)}
      {...keyIn(bound, name)}
    />
  ));
}

/** Keys that are seldom needed. It starts open if any of them is set. */
export function Section({
  title,
  children,
  ...keys
}: KeysProps & { title: string; children?: ReactNode }) {
  const [open, setOpen] = useState(keys.keys.some((key) => at(keys.value, [key]) !== undefined));
  return (
    <details
      className="panel-section"
      open={open}
      onToggle={(event) => setOpen(event.currentTarget.open)}
    >
      <summary>{title}</summary>
      {open && (
        <div className="stack">
          {children}
          <Keys {...keys} />
        </div>
      )}
    </details>
  );
}

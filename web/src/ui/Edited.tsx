/** Values of a run that a person may change. Text is as typed, and all else is JSON. */
import { parseJson } from "../api/exact";
import { Badge } from "./Badge";
import { Field } from "./Field";
import { useT } from "./strings";
import type { Draft } from "./TypedFields";

type Values = Record<string, unknown>;

const ONE_LINE = 56;
const MASK = "***";

function spelled(value: unknown): string {
  if (typeof value === "string") return value;
  const line = JSON.stringify(value);
  return line.length <= ONE_LINE ? line : JSON.stringify(value, null, 2);
}

/** Only what differs, since what is shown has its secrets masked. A mask is never sent back. */
export function changesOf(given: Values, edits: Draft) {
  const changes: Values = {};
  const faults = new Map<string, "masked" | "notJson">();
  for (const [name, value] of Object.entries(given)) {
    if (!Object.hasOwn(edits, name)) continue;
    const text = edits[name]!;
    const shown = spelled(value);
    if (text === shown) continue;
    if (text.includes(MASK) && shown.includes(MASK)) faults.set(name, "masked");
    try {
      changes[name] = typeof value === "string" ? text : parseJson(text);
    } catch {
      faults.set(name, "notJson");
    }
  }
  return { changes, faults };
}

interface Props {
  given: Values;
  edits: Draft;
  disabled?: boolean;
  onChange: (edits: Draft) => void;
}

export function Edited({ given, edits, disabled, onChange }: Props) {
  const t = useT();
  const { changes, faults } = changesOf(given, edits);
  return Object.entries(given).map(([name, value]) => {
    const fault = faults.get(name);
    const kind = typeof value === "string" ? t.text : "JSON";
    const note = Object.hasOwn(changes, name) ? <Badge tone="accent">{t.edited}</Badge> : kind;
    return (
      <Field key={name} label={name} note={note} error={fault && t[fault]}>
        <textarea
          className="mono"
          rows={1}
          spellCheck={false}
          disabled={disabled}
          value={Object.hasOwn(edits, name) ? edits[name] : spelled(value)}
          onChange={(event) => onChange({ ...edits, [name]: event.target.value })}
        />
      </Field>
    );
  });
}

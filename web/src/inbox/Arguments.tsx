/** The arguments of a tool call, which its approver may change. Text is as typed, all else JSON. */
import { parseJson } from "../api/exact";
import { Badge, Field, type Draft } from "../ui";
import type { ToolCall } from "./Context";
import type { Values } from "./questions";
import { useT } from "./strings";

const spelled = (value: unknown) =>
  typeof value === "string" ? value : JSON.stringify(value, null, 2);

/** Only what differs is sent, so a value that is shown masked stays as the agent gave it. */
export function changesOf(call: ToolCall | undefined, edits: Draft) {
  const changes: Values = {};
  const faulty: string[] = [];
  for (const [name, text] of Object.entries(edits)) {
    const given = call?.arguments[name];
    if (text === spelled(given)) continue;
    try {
      changes[name] = typeof given === "string" ? text : parseJson(text);
    } catch {
      faulty.push(name);
    }
  }
  return { changes, faulty };
}

interface Props {
  call: ToolCall;
  edits: Draft;
  disabled?: boolean;
  onChange: (edits: Draft) => void;
}

export function Arguments({ call, edits, disabled, onChange }: Props) {
  const t = useT();
  const { changes, faulty } = changesOf(call, edits);
  const given = Object.entries(call.arguments);
  if (!given.length) return null;
  return (
    <fieldset className="inbox-arguments">
      <legend>{t.arguments(call.name)}</legend>
      {given.map(([name, value]) => (
        <Field
          key={name}
          label={name}
          note={Object.hasOwn(changes, name) && <Badge tone="accent">{t.edited}</Badge>}
          error={faulty.includes(name) && t.notJson}
        >
          <textarea
            className="mono"
            rows={1}
            spellCheck={false}
            disabled={disabled}
            value={Object.hasOwn(edits, name) ? edits[name] : spelled(value)}
            onChange={(event) => onChange({ ...edits, [name]: event.target.value })}
          />
        </Field>
      ))}
    </fieldset>
  );
}

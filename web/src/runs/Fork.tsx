import { useState } from "react";
import { useNavigate } from "react-router";
import { api } from "../api/client";
import { parseJson } from "../api/exact";
import { links } from "../app/links";
import { Field, toast } from "../ui";
import { Ask } from "./Actions";
import { useFeed } from "./live";
import { isRecord, type StepDetail } from "./model";
import { useT } from "./strings";

const MOST_FIELDS = 20;
const ONE_LINE = 56;
const MASK = "***";

function asText(value: unknown): string {
  const line = typeof value === "string" ? value : JSON.stringify(value);
  return typeof value === "string" || line.length <= ONE_LINE
    ? line
    : JSON.stringify(value, null, 2);
}

export function Fork({ detail, onClose }: { detail: StepDetail; onClose: () => void }) {
  const [t, { id }, navigate] = [useT(), useFeed(), useNavigate()];
  const [edits, setEdits] = useState(new Map<string, string>());
  const [sought, setSought] = useState("");
  const context = isRecord(detail.context) ? detail.context : {};
  const keys = Object.keys(context);
  const found = keys.filter((key) => key.includes(sought)).slice(0, MOST_FIELDS);

  /** Text stays text, whatever it looks like. */
  function valueOf(key: string, text: string) {
    if (text.includes(MASK) && asText(context[key]).includes(MASK)) throw new Error(t.masked(key));
    try {
      return typeof context[key] === "string" ? text : parseJson(text);
    } catch {
      throw new Error(t.notJson(key));
    }
  }
  async function fork() {
    // Only what has changed, since what is shown has its secrets masked.
    const changed = [...edits].filter(([key, text]) => text !== asText(context[key]));
    const values = Object.fromEntries(changed.map(([key, text]) => [key, valueOf(key, text)]));
    const body = { step: detail.step.path, values };
    const made = await api.post("/api/runs/{run_id}/fork", { path: { run_id: id }, body });
    toast(t.forked);
    await navigate(links.run(made.run_id));
  }
  return (
    <Ask title={t.forkTitle(detail.step.path)} verb={t.startFork} act={fork} onClose={onClose}>
      <p className="muted">{t.forkHint}</p>
      {keys.length > MOST_FIELDS && (
        <input
          type="search"
          aria-label={t.findKey(keys.length)}
          placeholder={t.findKey(keys.length)}
          onChange={(event) => setSought(event.target.value)}
          onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
        />
      )}
      {[...new Set([...found, ...edits.keys()])].map((key) => (
        <Field key={key} label={key} note={typeof context[key] === "string" ? t.text : "JSON"}>
          <textarea
            className="mono"
            value={edits.get(key) ?? asText(context[key])}
            onChange={(event) => setEdits(new Map(edits).set(key, event.target.value))}
          />
        </Field>
      ))}
    </Ask>
  );
}

import { useState } from "react";
import { useNavigate } from "react-router";
import { api } from "../api/client";
import { links } from "../app/links";
import { changesOf, Edited, toast, type Draft } from "../ui";
import { Ask } from "./Actions";
import { useFeed } from "./live";
import { isRecord, type StepDetail } from "./model";
import { useT } from "./strings";

const MOST_FIELDS = 20;

export function Fork({ detail, onClose }: { detail: StepDetail; onClose: () => void }) {
  const t = useT();
  const { id } = useFeed();
  const navigate = useNavigate();
  const [edits, setEdits] = useState<Draft>({});
  const [sought, setSought] = useState("");
  const context = isRecord(detail.context) ? detail.context : {};
  const keys = Object.keys(context);
  const found = keys.filter((key) => key.includes(sought)).slice(0, MOST_FIELDS);
  const listed = [...found, ...Object.keys(edits)].map((key) => [key, context[key]]);

  async function fork() {
    const { changes: values, faults } = changesOf(context, edits);
    const [faulty] = faults.keys();
    if (faulty !== undefined) throw new Error(t.mend(faulty));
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
      <Edited given={Object.fromEntries(listed)} edits={edits} onChange={setEdits} />
    </Ask>
  );
}

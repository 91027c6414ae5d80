/** Moving a run: retry, resume, cancel, and a signal. */
import { useMutation, useQuery } from "@tanstack/react-query";
import { Ban, Play, RotateCw } from "lucide-react";
import { useId, useState, type ReactNode } from "react";
import { api, type Schemas } from "../api/client";
import { parseJson } from "../api/exact";
import { useMay } from "../api/session";
import { Button, Dialog, Failure, Field } from "../ui";
import { useFeed } from "./live";
import { isFinished, type Run } from "./model";
import { useT } from "./strings";

type Move = Partial<Schemas["MoveRequest"]>;
type Closing = { onClose: () => void };

export function Actions({ run }: { run: Run }) {
  const t = useT();
  const { reset } = useFeed();
  const [asked, setAsked] = useState<"cancel" | "budget">();
  const mayRun = useMay("run");
  const isAdmin = useMay("admin");
  const path = { run_id: run.run_id };
  const move = useMutation({
    mutationFn: ({ how, ...body }: Move & { how: "retry" | "resume" }) =>
      api.post(`/api/runs/{run_id}/${how}`, { path, body }),
    onSettled: reset,
  });
  const mayRetry = run.status === "failed" || (run.status !== "running" && hasFailedRows(run));
  const newer = useNewerRevision(run, mayRun && mayRetry);
  if (!mayRun) return null;

  const mayResume = run.status === "interrupted" || (run.status === "partial" && !run.refusal);
  const button = (how: "retry" | "resume", text: string, revision?: number) => (
    <Button
      variant={revision ? "plain" : "primary"}
      icon={how === "retry" ? RotateCw : Play}
      disabled={move.isPending}
      onClick={() => move.mutate({ how, revision })}
    >
      {text}
    </Button>
  );
  const close = () => setAsked(undefined);
  return (
    <>
      {mayRetry && newer && button("retry", t.retryWith(newer), newer)}
      {mayRetry && button("retry", t.retry)}
      {mayResume && button("resume", t.resume)}
      {run.refusal && isAdmin && (
        <Button variant="primary" icon={Play} onClick={() => setAsked("budget")}>
          {t.raiseBudget}
        </Button>
      )}
      {!isFinished(run.status) && (
        <Button variant="danger" icon={Ban} onClick={() => setAsked("cancel")}>
          {t.cancel}
        </Button>
      )}
      {asked === "cancel" && (
        <Ask
          title={t.cancelTitle}
          verb={t.cancel}
          act={() => api.post("/api/runs/{run_id}/cancel", { path })}
          onClose={close}
        >
          <p>{t.cancelHint}</p>
        </Ask>
      )}
      {asked === "budget" && run.refusal && <Budget refusal={run.refusal} onClose={close} />}
      {move.error && (
        <Dialog title={t.refused} onClose={move.reset}>
          <Failure error={move.error} />
        </Dialog>
      )}
    </>
  );
}

const hasFailedRows = (run: Run) => !isFinished(run.status) && !!run.batch?.rows.failed;

/** The usual cure for a failure is an edit, which a plain retry would not take. */
function useNewerRevision(run: Run, enabled: boolean) {
  const { data } = useQuery({
    queryKey: ["runs", "revision", run.name],
    queryFn: () => api.get("/api/pipelines/{name}", { path: { name: run.name } }),
    enabled: enabled && run.revision !== null,
  });
  return data && run.revision !== null && data.revision > run.revision ? data.revision : undefined;
}

interface AskProps extends Closing {
  title: string;
  verb: string;
  act: () => Promise<unknown>;
  wide?: boolean;
  children: ReactNode;
}

/** A form in a dialog, which stays open with the reason if the server refuses it. */
export function Ask({ title, verb, act, onClose, wide, children }: AskProps) {
  const t = useT();
  const id = useId();
  const { reset } = useFeed();
  const sending = useMutation({ mutationFn: act, onSuccess: onClose, onSettled: reset });
  const footer = (
    <>
      <Button onClick={onClose}>{t.back}</Button>
      <Button variant="primary" type="submit" form={id} busy={sending.isPending}>
        {verb}
      </Button>
    </>
  );
  return (
    <Dialog title={title} onClose={onClose} footer={footer} wide={wide}>
      <form
        id={id}
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          sending.mutate();
        }}
      >
        {children}
      </form>
      <Failure error={sending.error} />
    </Dialog>
  );
}

function Budget({ refusal, onClose }: Closing & { refusal: Schemas["Refused"] }) {
  const t = useT();
  const { id } = useFeed();
  const [limit, setLimit] = useState(String(refusal.enough ?? ""));
  const body = { budget: { [refusal.limit]: limit ? Number(limit) : null } };
  const act = () => api.post("/api/runs/{run_id}/resume", { path: { run_id: id }, body });
  return (
    <Ask title={t.raiseBudget} verb={t.resume} act={act} onClose={onClose}>
      <Field label={refusal.limit === "cost" ? t.cost : t.tokens} hint={t.budgetHint}>
        <input
          type="number"
          min={0}
          step={refusal.limit === "cost" ? "any" : 1}
          value={limit}
          onChange={(event) => setLimit(event.target.value)}
        />
      </Field>
    </Ask>
  );
}

export function Signal({ name, onClose }: Closing & { name: string }) {
  const t = useT();
  const { id } = useFeed();
  const [text, setText] = useState("{}");
  async function act() {
    const values = parseJson(text) as Record<string, unknown>;
    await api.post("/api/runs/{run_id}/signals", { path: { run_id: id }, body: { name, values } });
  }
  return (
    <Ask title={t.signalTitle(name)} verb={t.send} act={act} onClose={onClose}>
      <Field label={t.values} note="JSON">
        <textarea className="mono" value={text} onChange={(it) => setText(it.target.value)} />
      </Field>
    </Ask>
  );
}

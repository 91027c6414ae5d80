import { useMutation, useQuery } from "@tanstack/react-query";
import { History, RotateCcw } from "lucide-react";
import { useState } from "react";
import { api, isRefused } from "../../api/client";
import { Badge, Button, Dialog, Empty, Failure, Loaded, Notice, Tabs, Time, toast } from "../../ui";
import type { Saving } from "../saving";
import { useT } from "../strings";
import { Diff } from "./Diff";

interface Props {
  name: string;
  saving: Saving;
  mayEdit: boolean;
  onClose: () => void;
}

export function Revisions({ name, saving, mayEdit, onClose }: Props) {
  const t = useT();
  const path = { name };
  const list = useQuery({
    queryKey: ["revisions", name],
    queryFn: () => api.get("/api/pipelines/{name}/revisions", { path }),
    gcTime: 0,
  });
  const newest = list.data?.[0]?.revision;
  const [picked, setPicked] = useState<number>();
  const chosen = picked ?? newest;
  const rollback = useMutation({
    mutationFn: () =>
      api.post("/api/pipelines/{name}/rollback", {
        path,
        body: { revision: chosen, based_on: newest },
      }),
    // What someone else has saved meanwhile comes into view.
    onError: () => list.refetch(),
    onSuccess(saved) {
      saving.rebase(saved);
      toast(t.saved(saved.revision));
      onClose();
    },
  });
  const mayRestore = mayEdit && chosen && (chosen !== newest || !saving.base.revision);
  const footer = mayEdit && (
    <Button
      variant="primary"
      icon={RotateCcw}
      disabled={!mayRestore}
      busy={rollback.isPending}
      onClick={() => rollback.mutate()}
    >
      {mayRestore ? t.restoreNumber(chosen) : t.restore}
    </Button>
  );
  if (isRefused(list.error, 404))
    return (
      <Dialog title={t.history} onClose={onClose}>
        <Empty icon={History} title={t.noRevisions} />
      </Dialog>
    );
  return (
    <Dialog wide title={t.history} onClose={onClose} footer={footer}>
      <Loaded query={list}>
        {(revisions) => (
          <div className="revisions">
            <div role="group" aria-label={t.history}>
              {revisions.map(({ revision, author, origin, time, restores }) => (
                <button
                  key={revision}
                  aria-pressed={revision === chosen}
                  onClick={() => setPicked(revision)}
                >
                  <span className="row">
                    <strong className="grow">{t.revision(revision)}</strong>
                    {revision === newest && <Badge tone="ok">{t.latest}</Badge>}
                  </span>
                  <small>
                    {origin === "folder" ? t.fromFolder : author} · <Time at={time} />
                    {restores && ` · ${t.restores(restores)}`}
                  </small>
                </button>
              ))}
            </div>
            {chosen && <Changes name={name} revision={chosen} draft={saving.draft.now.text} />}
          </div>
        )}
      </Loaded>
      {mayRestore && saving.isChanged() && <Notice tone="warn">{t.restoreReplaces}</Notice>}
      <Failure error={rollback.error} />
    </Dialog>
  );
}

function Changes({ name, revision, draft }: { name: string; revision: number; draft: string }) {
  const t = useT();
  const [view, setView] = useState<"made" | "since">("made");
  const textOf = async (revision: number) =>
    revision
      ? (await api.get("/api/pipelines/{name}", { path: { name }, query: { revision } })).text
      : "";
  const texts = useQuery({
    queryKey: ["revision", name, revision],
    queryFn: () => Promise.all([textOf(revision - 1), textOf(revision)]),
    staleTime: Infinity,
  });
  const tabs = [
    { id: "made", label: t.itsChanges },
    { id: "since", label: t.changesSince },
  ] as const;
  return (
    <div className="stack">
      <Tabs label={t.changes} tabs={tabs} value={view} onChange={setView} />
      <Loaded query={texts}>
        {([before, own]) =>
          view === "made" ? (
            <Diff before={before} after={own} />
          ) : (
            <Diff before={own} after={draft} />
          )
        }
      </Loaded>
    </div>
  );
}

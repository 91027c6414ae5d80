import { useQuery } from "@tanstack/react-query";
import { Code, History, Play, Redo2, Undo2 } from "lucide-react";
import { useState } from "react";
import { flushSync } from "react-dom";
import { useParams, useSearchParams } from "react-router";
import { links } from "../app/links";
import { stored } from "../app/stored";
import { useMay } from "../api/session";
import { RunDialog } from "../pipelines/RunDialog";
import { Badge, Button, Dialog, Failure, Loaded, Page, useKeyDown } from "../ui";
import { Conflict } from "./dialogs/Conflict";
import { Leaving } from "./dialogs/Leaving";
import { Revisions } from "./dialogs/Revisions";
import { useDraft } from "./draft";
import "./editor.css";
import "./forms/forms.css";
import { type Saved, latest, useSaving } from "./saving";
import { useT } from "./strings";
import { inline } from "./text/writing";
import { Workbench } from "./Workbench";

const yamlHidden = stored("yaml-hidden");

export default function Editor() {
  const { name = "" } = useParams();
  const list = useList();
  const isNew = useSearchParams()[0].has("new");
  // Read once: from then on, only the user decides what happens to the text.
  const query = useQuery({
    queryKey: ["opened", name, isNew],
    queryFn: () =>
      latest(name, isNew ? `name: ${inline(name, "block")}\nmodules: []\n` : undefined),
    staleTime: Infinity,
    gcTime: 0,
  });
  if (query.data) return <Opened key={name} name={name} loaded={query.data} />;
  return (
    <Page title={name} list={list} flush>
      <Loaded query={query}>{() => null}</Loaded>
    </Page>
  );
}

const useList = () => ({ name: useT().pipelines, to: links.pipelines });

function Opened({ name, loaded }: { name: string; loaded: Saved }) {
  const t = useT();
  const list = useList();
  const mayEdit = useMay("admin");
  const mayRun = useMay("run");
  const saving = useSaving(name, loaded, mayEdit);
  const { draft, base, theirs, save, isChanged } = saving;
  const { canUndo, canRedo } = useDraft(draft);
  const [dialog, setDialog] = useState<"run" | "history">();
  const showsYaml = !yamlHidden.use();
  const isUnsaved = () => isChanged() || !base.revision;
  const close = () => setDialog(undefined);
  useShortcuts(mayEdit, {
    s: () => save.isPending || save.mutate(base),
    z: draft.undo,
    y: draft.redo,
  });

  function run() {
    if (!isUnsaved()) return setDialog("run");
    save.mutate(base, { onSuccess: (saved) => saved && setDialog("run") });
  }

  const beside = (
    <>
      {base.revision > 0 && <Badge>{t.revision(base.revision)}</Badge>}
      {isUnsaved() && <Badge tone="warn">{t.unsaved}</Badge>}
      {!mayEdit && <Badge>{t.readOnly}</Badge>}
    </>
  );
  const actions = (
    <>
      {mayEdit && (
        <Button
          variant="ghost"
          icon={Undo2}
          label={t.undo}
          disabled={!canUndo}
          onClick={draft.undo}
        />
      )}
      {mayEdit && (
        <Button
          variant="ghost"
          icon={Redo2}
          label={t.redo}
          disabled={!canRedo}
          onClick={draft.redo}
        />
      )}
      <Button
        variant="ghost"
        icon={Code}
        aria-pressed={showsYaml}
        onClick={() => yamlHidden.set(showsYaml ? "yes" : null)}
      >
        YAML
      </Button>
      <Button variant="ghost" icon={History} onClick={() => setDialog("history")}>
        {t.history}
      </Button>
      {mayRun && (
        <Button icon={Play} disabled={save.isPending} onClick={run}>
          {isUnsaved() ? t.saveAndRun : t.run}
        </Button>
      )}
      {mayEdit && (
        <Button variant="primary" busy={save.isPending} onClick={() => save.mutate(base)}>
          {t.save}
        </Button>
      )}
    </>
  );

  return (
    <Page title={name} list={list} beside={beside} actions={actions} flush>
      <Workbench name={name} draft={draft} mayEdit={mayEdit} showsYaml={showsYaml} />
      {dialog === "run" && <RunDialog name={name} revision={base.revision} onClose={close} />}
      {dialog === "history" && (
        <Revisions name={name} saving={saving} mayEdit={mayEdit} onClose={close} />
      )}
      {theirs && <Conflict saving={saving} theirs={theirs} />}
      {save.error && (
        <Dialog title={t.notSaved} onClose={save.reset}>
          <Failure error={save.error} />
        </Dialog>
      )}
      <Leaving isChanged={isChanged} />
    </Page>
  );
}

function useShortcuts(enabled: boolean, actions: Record<"s" | "z" | "y", () => unknown>) {
  useKeyDown((event) => {
    const { ctrlKey, metaKey, shiftKey, defaultPrevented } = event;
    const letter = event.key?.toLowerCase();
    const key = letter === "z" && shiftKey ? "y" : letter;
    if (!enabled || !(ctrlKey || metaKey) || defaultPrevented) return;
    if ((key !== "s" && key !== "z" && key !== "y") || document.querySelector("dialog")) return;
    // A box that is being typed in has its own undo, and its text belongs in a save.
    const typed = document.querySelector<HTMLElement>("[data-typed]:focus");
    if (typed && key !== "s") return;
    event.preventDefault();
    flushSync(() => typed?.blur());
    actions[key]();
  });
}

import { useMemo } from "react";
import { Button, Dialog, Notice, toast } from "../../ui";
import { plain } from "../draft";
import type { Saved, Saving } from "../saving";
import { useT } from "../strings";
import { merged } from "../text/merging";
import { Diff } from "./Diff";

/** Someone else saved first. Nothing is lost whichever way is chosen. */
export function Conflict({ saving, theirs }: { saving: Saving; theirs: Saved }) {
  const t = useT();
  const { draft, base, save, rebase, dismiss } = saving;
  const mine = draft.now.text;
  const deleted = !theirs.revision;
  const both = useMemo(
    () => (deleted ? undefined : merged(plain(base.text), mine, plain(theirs.text))),
    [base, mine, theirs, deleted],
  );

  function combine(text: string) {
    rebase(theirs, text);
    toast(t.combined);
  }

  const footer = (
    <>
      <Button variant="ghost" onClick={dismiss}>
        {t.keepEditing}
      </Button>
      {!deleted && <Button onClick={() => rebase(theirs)}>{t.takeTheirs}</Button>}
      <Button variant="danger" busy={save.isPending} onClick={() => save.mutate(theirs)}>
        {deleted ? t.saveAgain : t.saveOver}
      </Button>
      {both !== undefined && (
        <Button variant="primary" onClick={() => combine(both)}>
          {t.combine}
        </Button>
      )}
    </>
  );
  return (
    <Dialog wide title={t.notSaved} onClose={dismiss} footer={footer}>
      <Notice tone="warn">
        {deleted ? t.deletedMeanwhile : t.savedMeanwhile(theirs.author ?? "", theirs.revision)}{" "}
        {!deleted && both === undefined && t.overlap}
      </Notice>
      {!deleted && (
        <div className="diff-pair">
          <h3>{t.theirChanges}</h3>
          <h3>{t.yourChanges}</h3>
          <Diff before={base.text} after={theirs.text} />
          <Diff before={base.text} after={mine} />
        </div>
      )}
    </Dialog>
  );
}

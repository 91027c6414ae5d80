import { useBeforeUnload, useBlocker } from "react-router";
import { Button, Dialog } from "../../ui";
import { useT } from "../strings";

/** Asks before unsaved work is left, for another view or with the whole tab. */
export function Leaving({ isChanged }: { isChanged: () => boolean }) {
  const t = useT();
  const wouldLose = () => isChanged() || !!document.querySelector("[data-typed]");
  const blocker = useBlocker(wouldLose);
  useBeforeUnload((event) => wouldLose() && event.preventDefault());
  if (blocker.state !== "blocked") return null;
  const footer = (
    <>
      <Button variant="danger" onClick={() => blocker.proceed()}>
        {t.leave}
      </Button>
      <Button variant="primary" onClick={() => blocker.reset()}>
        {t.keepEditing}
      </Button>
    </>
  );
  return (
    <Dialog title={t.leaveTitle} onClose={() => blocker.reset()} footer={footer}>
      <p>{t.leaveHint}</p>
    </Dialog>
  );
}

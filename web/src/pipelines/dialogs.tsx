import { useMutation } from "@tanstack/react-query";
import { useId, useState } from "react";
import { useNavigate } from "react-router";
import { api } from "../api/client";
import { queries } from "../api/session";
import { links } from "../app/links";
import { Button, Dialog, Failure, Field } from "../ui";
import { useT } from "./strings";

/** The pipeline comes to be with its first save. */
export function NewDialog({ taken, onClose }: { taken: string[]; onClose: () => void }) {
  const t = useT();
  const form = useId();
  const navigate = useNavigate();
  const [typed, setTyped] = useState("");
  const name = typed.trim();
  const isTaken = taken.includes(name);
  const footer = (
    <>
      <Button onClick={onClose}>{t.cancel}</Button>
      <Button variant="primary" type="submit" form={form} disabled={!name || isTaken}>
        {t.open}
      </Button>
    </>
  );
  return (
    <Dialog title={t.create} onClose={onClose} footer={footer}>
      <form
        id={form}
        onSubmit={(event) => {
          event.preventDefault();
          void navigate(`${links.pipeline(name)}?new`);
        }}
      >
        <Field label={t.name} hint={t.nameHint} error={isTaken && t.nameTaken}>
          <input
            value={typed}
            autoComplete="off"
            onChange={(event) => setTyped(event.target.value)}
          />
        </Field>
      </form>
    </Dialog>
  );
}

export function DeleteDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const t = useT();
  const remove = useMutation({
    mutationFn: () => api.delete("/api/pipelines/{name}", { path: { name } }),
    onSuccess: () => queries.invalidateQueries({ queryKey: ["pipelines"] }).then(onClose),
  });
  const footer = (
    <>
      <Button onClick={onClose}>{t.cancel}</Button>
      <Button variant="danger" busy={remove.isPending} onClick={() => remove.mutate()}>
        {t.remove}
      </Button>
    </>
  );
  return (
    <Dialog title={t.removeNamed(name)} onClose={onClose} footer={footer}>
      <p>{t.removeHint}</p>
      <Failure error={remove.error} />
    </Dialog>
  );
}

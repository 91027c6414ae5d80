import { useMutation } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { type Schemas, api, isRefused, token } from "../api/client";
import { queries, useMe } from "../api/session";
import { toast } from "../ui";
import { Draft, plain, styledLike } from "./draft";
import { useT } from "./strings";

/** Revision 0 is a pipeline that the server does not have. */
export type Saved = Pick<Schemas["Revision"], "revision" | "text"> & { author?: string };

export async function latest(name: string, otherwise?: string): Promise<Saved> {
  try {
    return await api.get("/api/pipelines/{name}", { path: { name } });
  } catch (error) {
    if (otherwise === undefined || !isRefused(error, 404)) throw error;
    return { revision: 0, text: otherwise };
  }
}

/** Unsaved work whose author was signed out, until they are back. */
const rescued = new Map<string, { base: Saved; text: string }>();

/** The draft, and the revision that it is based on. */
export function useSaving(name: string, loaded: Saved, mayEdit: boolean) {
  const t = useT();
  const [key] = useState(JSON.stringify([useMe()?.name, mayEdit, name]));
  const [base, setBase] = useState(rescued.get(key)?.base ?? loaded);
  const [draft] = useState(() => new Draft(rescued.get(key)?.text ?? plain(base.text), !mayEdit));
  /** What someone else saved first. */
  const [theirs, setTheirs] = useState<Saved>();
  const isChanged = () => draft.now.text !== plain(base.text);

  useEffect(() => {
    rescued.delete(key);
    return () => {
      if (!token.get() && isChanged()) rescued.set(key, { base, text: draft.now.text });
    };
  }, [key, base]);

  /** Goes on from another revision. Undo brings the text before it back. */
  function rebase(saved: Saved, text = plain(saved.text)) {
    setBase(saved);
    setTheirs(undefined);
    draft.replace(text);
    void queries.invalidateQueries({ queryKey: ["pipelines"] });
  }

  const save = useMutation({
    async mutationFn(on: Saved): Promise<Saved | null> {
      const body = { text: styledLike(on.text, draft.now.text), based_on: on.revision };
      try {
        return await api.put("/api/pipelines/{name}", { path: { name }, body });
      } catch (error) {
        const found = isRefused(error, 409) && (await latest(name, ""));
        if (!found || found.revision === on.revision) throw error;
        setTheirs(found);
        return null;
      }
    },
    onSuccess(saved) {
      if (!saved) return;
      // What was typed while the save was under way stays.
      rebase(saved, draft.now.text);
      toast(t.saved(saved.revision));
    },
  });

  return { draft, base, theirs, isChanged, rebase, save, dismiss: () => setTheirs(undefined) };
}

export type Saving = ReturnType<typeof useSaving>;

import type { Editing } from "../graph";
import { toast } from "../ui";
import type { Draft } from "./draft";
import { GROUP } from "./panels/Palette";
import * as edits from "./pipeline/edits";
import { isGroup, isRouter, siblingsOf } from "./pipeline/nodes";
import type { Words } from "./strings";
import { unusedName } from "./text/values";

/** What the mouse does on the graph. Each looks at the text as it is at that moment. */
export function actionsOn(draft: Draft, select: (id: string | null) => void, t: Words) {
  const find = (id: string | null) => draft.settle().outline.byId.get(id ?? "");
  const idIn = (parent: string | null, name: string) => (parent ? `${parent}/${name}` : name);

  function edit(change: edits.Edit): boolean {
    const made = draft.edit(change);
    if (!made) toast(draft.now.reading.error ? t.unreadable : t.useYaml, "warn");
    return made;
  }

  const editing: Editing = {
    connect({ source, target }) {
      const from = find(source);
      const to = find(target);
      const { edges } = draft.now.outline;
      if (!from || !to || from === to) return;
      if (edges.some((each) => each.source === source && each.target === target)) return;
      if (from.parent !== to.parent) return toast(t.otherGroup, "warn");
      if (edit(edits.connect(from, to.name)) && isRouter(from.value)) select(source);
    },
    disconnect({ source, target }) {
      const from = find(source);
      const to = find(target);
      const before = draft.now.text;
      if (from && to && edit(edits.disconnect(from, to.name)) && draft.now.text === before)
        toast(t.fromDefaults, "warn");
    },
    remove(id) {
      const node = find(id);
      if (node && edit(edits.remove(node))) select(null);
    },
    drop(type, on) {
      const under = find(on);
      const group = under && (isGroup(under) ? under : find(under.parent));
      const parent = group?.id ?? null;
      const stem = type === GROUP ? "group" : type.replace(/^.*\.|[/[\]#]/g, "");
      const id = unusedName(stem, siblingsOf(draft.now.outline, parent));
      const add = edits.add(group, type === GROUP ? { id, modules: [] } : { id, type });
      const link = under && under !== group ? edits.connect(under, id) : undefined;
      if (edit((pipeline) => (link ? link(add(pipeline)) : add(pipeline))))
        select(idIn(parent, id));
    },
  };

  function rename(id: string, name: string) {
    const node = find(id);
    if (node && edit(edits.rename(node, name))) select(idIn(node.parent, name));
  }

  return { ...editing, edit, rename };
}

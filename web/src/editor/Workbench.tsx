/** The forms, the graph and the YAML, side by side. */

import { MousePointerClick, Workflow } from "lucide-react";
import { memo, useCallback, useMemo, useState } from "react";
import { Canvas } from "../graph";
import { Empty, Loaded, Notice, Tabs } from "../ui";
import { actionsOn } from "./actions";
import { type Draft, useDraft } from "./draft";
import { useFindings } from "./findings";
import type { Bound } from "./forms/bound";
import { type Catalogue, useCatalogue } from "./panels/catalogue";
import { NodePanel } from "./panels/NodePanel";
import { Palette } from "./panels/Palette";
import { PipelinePanel } from "./panels/PipelinePanel";
import { set } from "./pipeline/edits";
import { type Node, type Outline, isGroup } from "./pipeline/nodes";
import { Source } from "./Source";
import { useT } from "./strings";
import { type Path, at } from "./text/values";

type Tab = "modules" | "node" | "pipeline";

interface Props {
  name: string;
  draft: Draft;
  mayEdit: boolean;
  showsYaml: boolean;
}

// Typing in the YAML renders the workbench for every key, and these two only after a pause.
const StillCanvas = memo(Canvas);
const StillPanel = memo(Panel);

export function Workbench({ name, draft, mayEdit, showsYaml }: Props) {
  const t = useT();
  const now = useDraft(draft);
  const { outline, reading } = now;
  const catalogue = useCatalogue();
  // A new pipeline does not open with an error for having no nodes.
  const checks = mayEdit && (now.canUndo || outline.nodes.length > 0 || !!reading.error);
  const checked = useFindings(name, now, checks);
  const [selected, setSelected] = useState<string | null>(null);
  const [tab, setTab] = useState<Tab>(mayEdit ? "modules" : "pipeline");
  const select = useCallback(
    (id: string | null) => {
      setSelected(id);
      setTab((old) => (id ? "node" : old === "node" && mayEdit ? "modules" : old));
    },
    [mayEdit],
  );
  const actions = useMemo(() => actionsOn(draft, select, t), [draft, select, t]);
  const node = outline.byId.get(selected ?? "");
  const tabs = (["modules", "node", "pipeline"] as const).slice(mayEdit ? 0 : 1);

  return (
    <div className={showsYaml ? "workbench" : "workbench without-yaml"}>
      <section className="panel" aria-label={t.panel}>
        <Tabs
          label={t.panel}
          tabs={tabs.map((id) => ({ id, label: t.tabs[id] }))}
          value={tab}
          onChange={setTab}
        />
        <div
          key={`${tab} ${tab === "node" && node?.path}`}
          className="panel-body"
          role="tabpanel"
          tabIndex={0}
          aria-label={t.tabs[tab]}
        >
          <fieldset disabled={!mayEdit || !!reading.error}>
            <Loaded query={catalogue}>
              {(catalogue) => (
                <StillPanel
                  tab={tab}
                  catalogue={catalogue}
                  outline={outline}
                  node={node}
                  actions={actions}
                />
              )}
            </Loaded>
          </fieldset>
        </div>
      </section>
      <div className="stage">
        <StillCanvas
          graph={outline}
          marks={checked.marks}
          selected={selected}
          onSelect={select}
          editing={mayEdit ? actions : undefined}
        />
        {reading.error ? (
          <Notice tone="warn">{t.unreadable}</Notice>
        ) : (
          !outline.nodes.length && (
            <Empty icon={Workflow} title={t.noNodes}>
              {t.noNodesHint}
            </Empty>
          )
        )}
      </div>
      <Source draft={draft} node={node} checked={checks ? checked : undefined} onSelect={select} />
    </div>
  );
}

interface PanelProps {
  tab: Tab;
  catalogue: Catalogue;
  outline: Outline;
  node?: Node;
  actions: ReturnType<typeof actionsOn>;
}

function Panel({ tab, catalogue, outline, node, actions }: PanelProps) {
  const t = useT();
  const bound = (path: Path): Bound => ({
    value: at(outline.pipeline, path),
    onChange: (value) => void actions.edit(set(path, value)),
  });
  if (tab === "pipeline") return <PipelinePanel schema={catalogue.schema} {...bound([])} />;
  if (tab === "modules") {
    const group = node && (isGroup(node) ? node : outline.byId.get(node.parent ?? ""));
    return <Palette {...catalogue} onAdd={(type) => actions.drop(type, group?.id ?? null)} />;
  }
  if (!node) return <Empty icon={MousePointerClick} title={t.noSelection} />;
  return (
    <NodePanel
      {...catalogue}
      {...bound(node.path)}
      node={node}
      outline={outline}
      onRename={(name) => actions.rename(node.id, name)}
      onRemove={() => actions.remove(node.id)}
    />
  );
}

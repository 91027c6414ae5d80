import { Trash2 } from "lucide-react";
import { useState } from "react";
import { iconOf } from "../../graph";
import { Button, Field } from "../../ui";
import { type Bound, keyIn } from "../forms/bound";
import { Declared } from "../forms/Declared";
import { Pairs } from "../forms/Open";
import { Rules } from "../forms/Rules";
import type { Schema } from "../forms/schemas";
import { Targets } from "../forms/Targets";
import { Text } from "../forms/Text";
import { fieldsBefore } from "../pipeline/fields";
import { type Node, type Outline, isGroup, isRouter, siblingsOf } from "../pipeline/nodes";
import { useT } from "../strings";
import { at, isMapping, mappingOf, textOf } from "../text/values";
import type { Catalogue } from "./catalogue";
import { Keys, Section } from "./Section";

const DATA = ["output_to_context", "input_from_context"];
const FLOW = ["when", "for_each", "as", "first", "finish_rest", "join", "cancel_rest", "end"];
const GROUPS = ["start", "output", "max_passes"];
const ELSEWHERE = ["id", "type", "modules", "config", "next", "input", "on_error"];
const FIRST_FEW = 5;

interface Props extends Catalogue, Bound {
  node: Node;
  outline: Outline;
  onRename: (name: string) => void;
  onRemove: () => void;
}

export function NodePanel({
  node,
  outline,
  modules,
  schema: root,
  onRename,
  onRemove,
  ...own
}: Props) {
  const t = useT();
  const module = modules.find(({ name }) => name === node.type);
  const schema = root.$defs?.node ?? {};
  const names = siblingsOf(outline, node.parent);
  const others = names.filter((name) => name !== node.name);
  const fields = fieldsBefore(outline, node, modules);
  const placed = [...ELSEWHERE, ...DATA, ...FLOW, ...GROUPS];
  const rest = Object.keys(schema.properties ?? {}).filter((key) => !placed.includes(key));
  const keys = { ...own, schema, root };
  const Icon = iconOf(node.type);

  function rename(text: string) {
    const name = text.trim();
    if (!name) return t.nameNeeded;
    if (/[/[\]#]/.test(name)) return t.badId;
    return others.includes(name) ? t.nameTaken : onRename(name);
  }

  return (
    <div className="stack">
      <header className="row tone-accent">
        <span className="graph-icon">
          <Icon />
        </span>
        <h2 className="grow truncate">{node.type ?? t.group}</h2>
        <Button variant="ghost" icon={Trash2} label={t.deleteNode} onClick={onRemove} />
      </header>
      {module?.summary && <p className="muted">{module.summary.replaceAll("`", "")}</p>}
      <Field label={t.nodeName}>
        <Text value={node.name} onCommit={rename} />
      </Field>
      {isRouter(node.value) && <Rules {...own} names={others} fields={fields} />}
      {node.type && (
        <Config
          key={node.type}
          node={node}
          schema={module?.schema ?? {}}
          open={module?.open ?? true}
          {...keyIn(own, "config")}
        />
      )}
      {!isRouter(node.value) && <Keys {...keys} keys={["input"]} />}
      {fields.length > 0 && !isRouter(node.value) && <Usable fields={fields} />}
      <div className="field">
        <span className="field-name">{isRouter(node.value) ? t.always : t.then}</span>
        <Targets several label={t.then} names={others} none="" {...keyIn(own, "next")} />
      </div>
      <OnError names={others} {...keyIn(own, "on_error")} />
      <div>
        <Section title={t.data} {...keys} keys={isRouter(node.value) ? ["input", ...DATA] : DATA} />
        <Section title={t.flow} {...keys} keys={isGroup(node) ? [...FLOW, ...GROUPS] : FLOW} />
        <Section title={t.limits} {...keys} keys={rest} />
      </div>
    </div>
  );
}

function Config({
  node,
  schema,
  open,
  ...config
}: Bound & { node: Node; schema: Schema; open: boolean }) {
  const t = useT();
  const { properties = {}, required = [] } = schema;
  const { fields } = mappingOf(config.value);
  const asks = ["human", "wait"].includes(node.type ?? "") && (fields == null || isMapping(fields));
  const special = isRouter(node.value) ? ["rules", "default"] : asks ? ["fields"] : [];
  const optional = Object.keys(properties).filter(
    (key) => ![...special, ...required].includes(key),
  );
  // Chosen once, so that a field does not jump up as it is filled in.
  const [first] = useState(() => {
    const few = required.length ? 0 : optional.length > 2 * FIRST_FEW ? FIRST_FEW : Infinity;
    return optional.filter((key, index) => index < few || at(config.value, [key]) !== undefined);
  });
  const more = optional.filter((key) => !first.includes(key));
  return (
    <>
      <Keys {...config} schema={schema} keys={[...required, ...first]} />
      {asks && <Declared label={t.answers} add={t.addField} {...keyIn(config, "fields")} />}
      {open && (
        <div className="field">
          <span className="field-name">{t.values}</span>
          <Pairs {...config} known={Object.keys(properties)} />
        </div>
      )}
      {more.length > 0 && (
        <Section title={t.more(more.length)} {...config} schema={schema} keys={more} />
      )}
    </>
  );
}

function Usable({ fields }: { fields: string[] }) {
  return (
    <p className="panel-usable muted">
      {useT().usable}
      {fields.slice(0, 12).map((field) => (
        <code key={field}>{`{{ ${field} }}`}</code>
      ))}
    </p>
  );
}

function OnError({ names, value, onChange }: Bound & { names: string[] }) {
  const t = useT();
  // No id holds a slash.
  const chosen = isMapping(value) ? `/${textOf(value.goto)}` : textOf(value);
  const choose = (word: string) =>
    onChange(word.startsWith("/") ? { goto: word.slice(1) } : word || undefined);
  return (
    <Field label={t.onError}>
      <select value={chosen} onChange={(event) => choose(event.target.value)}>
        <option value="">{t.byDefault("")}</option>
        {Object.entries(t.policies).map(([policy, words]) => (
          <option key={policy} value={policy}>
            {words}
          </option>
        ))}
        {names.map((name) => (
          <option key={name} value={`/${name}`}>
            {t.goToNamed(name)}
          </option>
        ))}
      </select>
    </Field>
  );
}

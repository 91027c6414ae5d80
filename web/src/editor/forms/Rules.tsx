/** A router's rules, in the order in which they are tried, and its default. */

import { ArrowDown, ArrowUp, Braces, Plus, X } from "lucide-react";
import { useId, useState } from "react";
import { Button } from "../../ui";
import type { Comparison, Operator } from "../pipeline/conditions";
import { OPERATORS, comparisonOf, conditionOf, takesValue } from "../pipeline/conditions";
import { isDefault, set, withRule } from "../pipeline/edits";
import { rulesOf } from "../pipeline/nodes";
import { useT } from "../strings";
import { type Maybe, type Value, at, same, textOf } from "../text/values";
import { type Bound, keyIn } from "./bound";
import { Targets } from "./Targets";
import { Text } from "./Text";

interface Props extends Bound {
  /** The nodes that a rule may lead to. */
  names: string[];
  /** What a condition is likely to be about. */
  fields: string[];
}

export function Rules({ value: router, onChange, names, fields }: Props) {
  const t = useT();
  const list = useId();
  const rules = rulesOf(router);
  const setRules = (next: Value[]) => onChange(set(["config", "rules"], next)(router));
  const tried = [...rules.keys()].filter((index) => !isDefault(rules[index]));
  const fallback = rules.find(isDefault);

  function swap(a: number, b?: number) {
    if (b === undefined) return;
    return () => setRules(rules.with(a, rules[b] as Value).with(b, rules[a] as Value));
  }

  function setDefault(target: Maybe) {
    // A connection drawn to this node left a blank rule, whose place the default takes.
    const kept = rules.filter((rule) => !same(rule, { condition: "", target }));
    if (at(router, ["config", "default"]) != null)
      return onChange(set(["config", "default"], target)(set(["config", "rules"], kept)(router)));
    const place = fallback ? kept.indexOf(fallback) : kept.length;
    setRules(kept.toSpliced(place, 1, ...(target === undefined ? [] : [{ default: target }])));
  }

  return (
    <div className="field" role="group" aria-label={t.rules}>
      <span className="field-name">{t.rules}</span>
      {tried.map((index, place) => (
        <Rule
          key={index}
          names={names}
          list={list}
          title={t.rule(place + 1)}
          value={rules[index]}
          onChange={(rule) => setRules(rules.toSpliced(index, 1, ...(rule ? [rule] : [])))}
          up={swap(index, tried[place - 1])}
          down={swap(index, tried[place + 1])}
        />
      ))}
      <Button small icon={Plus} onClick={() => onChange(withRule(router, { condition: "" }))}>
        {t.addRule}
      </Button>
      <div className="form-card form-line">
        <span className="muted">{t.otherwise}</span>
        <Targets
          names={names}
          label={t.otherwise}
          none={t.nowhere}
          value={at(fallback ?? at(router, ["config"]), ["default"])}
          onChange={setDefault}
        />
      </div>
      <datalist id={list}>
        {fields.map((field) => (
          <option key={field} value={field} />
        ))}
      </datalist>
    </div>
  );
}

interface RuleProps extends Bound {
  title: string;
  names: string[];
  list: string;
  up?: () => void;
  down?: () => void;
}

function Rule({ title, names, list, up, down, ...rule }: RuleProps) {
  const t = useT();
  const [raw, setRaw] = useState(false);
  const { value, onChange } = keyIn(rule, "condition");
  const parts = comparisonOf(textOf(value));
  const tool = { small: true, variant: "ghost" } as const;
  return (
    <div className="form-card" role="group" aria-label={title}>
      <div className="form-line">
        <strong className="grow">{title}</strong>
        <Button
          {...tool}
          icon={Braces}
          label={t.rawCondition}
          aria-pressed={raw || !parts}
          disabled={!parts}
          onClick={() => setRaw(!raw)}
        />
        <Button {...tool} icon={ArrowUp} label={t.moveUp} disabled={!up} onClick={up} />
        <Button {...tool} icon={ArrowDown} label={t.moveDown} disabled={!down} onClick={down} />
        <Button
          {...tool}
          icon={X}
          label={t.removeNamed(title)}
          onClick={() => rule.onChange(undefined)}
        />
      </div>
      {raw || !parts ? (
        <Text
          lines
          className="mono"
          aria-label={t.condition}
          value={textOf(value)}
          onCommit={onChange}
        />
      ) : (
        <Parts list={list} written={parts} onChange={onChange} />
      )}
      <div className="form-line">
        <span className="muted">{t.goTo}</span>
        <Targets names={names} label={t.goTo} none={t.choose} {...keyIn(rule, "target")} />
      </div>
    </div>
  );
}

function Parts(props: { list: string; written: Comparison; onChange: (text: string) => void }) {
  const t = useT();
  const { list, written, onChange } = props;
  // Without a field there is no condition to write, so the other two parts wait here.
  const [waiting, setWaiting] = useState(written);
  const parts = written.field ? written : { ...waiting, field: "" };

  function change(part: Partial<Comparison>) {
    setWaiting({ ...parts, ...part });
    onChange(conditionOf({ ...parts, ...part }));
  }

  return (
    <>
      <Text
        className="mono"
        aria-label={t.field}
        placeholder={t.field}
        list={list}
        value={parts.field}
        onCommit={(field) => change({ field: field.trim() })}
      />
      <div className="form-line">
        <select
          aria-label={t.operator}
          value={parts.operator}
          onChange={(event) => change({ operator: event.target.value as Operator })}
        >
          {OPERATORS.map((operator) => (
            <option key={operator} value={operator}>
              {t.operators[operator]}
            </option>
          ))}
        </select>
        {takesValue(parts.operator) && (
          <Text
            className="mono"
            aria-label={t.value}
            placeholder={t.value}
            value={parts.value}
            onCommit={(value) => change({ value })}
          />
        )}
      </div>
    </>
  );
}

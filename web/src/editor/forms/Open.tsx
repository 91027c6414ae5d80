/** Controls for values that no schema describes. */

import { Plus, X } from "lucide-react";
import { Button } from "../../ui";
import { useT } from "../strings";
import { type Maybe, type Value, at, entriesOf, isNested, mappingOf } from "../text/values";
import { textOf, unusedName, withKeyRenamed } from "../text/values";
import { block } from "../text/writing";
import { type Bound, keyIn } from "./bound";
import { isTemplate, scalarOf, valueOf } from "./schemas";
import { Text } from "./Text";

export function Yaml({ value, onChange, ...about }: Bound & { "aria-label"?: string }) {
  function commit(text: string) {
    const { value, error } = valueOf(text);
    return error ? error.message : onChange(value);
  }
  const shown =
    value === undefined ? "" : isTemplate(textOf(value)) ? textOf(value) : block(value, "");
  return (
    <Text
      placeholder={useT().yamlHere}
      {...about}
      lines
      className="mono"
      value={shown}
      onCommit={commit}
    />
  );
}

/** A mapping with keys of the user's choosing. Those that are `known` have their own controls. */
export function Pairs({ value, onChange, known = [] }: Bound & { known?: string[] }) {
  const t = useT();
  const keys = Object.keys(mappingOf(value));
  const put = (key: string, inner: Maybe) => keyIn({ value, onChange }, key).onChange(inner);
  const row = ([key, inner]: [string, Value], index: number) => (
    <div key={index} className="form-pair">
      <KeyName name={key} value={value} onChange={onChange} />
      {isNested(inner) ? (
        <Yaml
          aria-label={t.valueFor(key)}
          value={inner}
          onChange={(next) => put(key, next ?? "")}
        />
      ) : (
        <Text
          lines
          aria-label={t.valueFor(key)}
          placeholder={t.value}
          value={textOf(inner)}
          onCommit={(text) => put(key, scalarOf(text, new Set(["number", "boolean"])) ?? "")}
        />
      )}
      <Button
        small
        variant="ghost"
        icon={X}
        label={t.removeNamed(key)}
        onClick={() => put(key, undefined)}
      />
    </div>
  );
  return (
    <>
      {entriesOf(value)
        .filter(([key]) => !known.includes(key))
        .map(row)}
      <Button small icon={Plus} onClick={() => put(unusedName("key", keys), "")}>
        {t.addValue}
      </Button>
    </>
  );
}

export function KeyName({ name, value, onChange }: Bound & { name: string }) {
  const t = useT();
  function rename(text: string) {
    const wanted = text.trim();
    if (!wanted) return t.nameNeeded;
    if (wanted !== name && at(value, [wanted]) !== undefined) return t.nameTaken;
    onChange(withKeyRenamed(value, name, wanted));
  }
  return <Text className="mono" aria-label={t.name} value={name} onCommit={rename} />;
}

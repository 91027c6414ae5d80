import { X } from "lucide-react";
import { Button } from "../../ui";
import { namesIn } from "../pipeline/nodes";
import { useT } from "../strings";
import { listOf, unlessEmpty } from "../text/values";
import type { Bound } from "./bound";

interface Props extends Bound {
  label: string;
  /** The nodes to choose from. */
  names: string[];
  /** What no choice is called. */
  none: string;
  /** Whether a choice adds to the others, even while there is only one. */
  several?: boolean;
}

/** One id, or a list of them. */
export function Targets({ label, names, none, several, value, onChange }: Props) {
  const t = useT();
  const chosen = namesIn(value);
  const adds = several || chosen.length > 1;
  const offered = adds
    ? names.filter((name) => !chosen.includes(name))
    : [...new Set([...names, ...chosen])];
  const choose = (name: string) =>
    onChange(adds && chosen.length ? [...listOf(value), name] : name || undefined);
  return (
    <div className="form-targets">
      {adds &&
        chosen.map((name, index) => (
          <span key={index} className="form-chip">
            <span className="truncate">{name}</span>
            <Button
              small
              variant="ghost"
              icon={X}
              label={t.removeNamed(name)}
              onClick={() => onChange(unlessEmpty(listOf(value).toSpliced(index, 1)))}
            />
          </span>
        ))}
      <select
        aria-label={label}
        value={adds ? "" : (chosen[0] ?? "")}
        onChange={(event) => choose(event.target.value)}
      >
        <option value="">{adds ? t.addTarget : none}</option>
        {offered.map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </select>
    </div>
  );
}

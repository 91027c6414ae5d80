import { useState, type ReactNode } from "react";
import { isLongInteger } from "../api/exact";
import { count } from "../i18n/format";
import { Button } from "./Button";
import { useT } from "./strings";

const ENTRIES_AT_ONCE = 100;
const CHARACTERS_AT_ONCE = 2000;

/** Any value as a tree, open to `depth` levels. Only what is open is rendered. */
export function Json({ value, depth = 2 }: { value: unknown; depth?: number }) {
  return (
    <div className="json">
      {hasEntries(value) ? <Entries value={value} depth={depth - 1} /> : <Leaf value={value} />}
    </div>
  );
}

function hasEntries(value: unknown): value is object {
  if (typeof value !== "object" || !value || isLongInteger(value)) return false;
  return Object.keys(value).length > 0;
}

function Entries({ value, depth }: { value: object; depth: number }) {
  const [shown, setShown] = useState(ENTRIES_AT_ONCE);
  const entries = Object.entries(value);
  return (
    <div>
      {entries.slice(0, shown).map(([key, item]) => {
        const name = <span className="json-key">{key}: </span>;
        if (hasEntries(item)) return <Branch key={key} name={name} value={item} depth={depth} />;
        return (
          <div key={key}>
            {name}
            <Leaf value={item} />
          </div>
        );
      })}
      <More left={entries.length - shown} onClick={() => setShown(shown * 4)} />
    </div>
  );
}

function Branch({ name, value, depth }: { name: ReactNode; value: object; depth: number }) {
  const size = Object.keys(value).length;
  const [open, setOpen] = useState(depth > 0 && size <= 20);
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        {name}
        {Array.isArray(value) ? `[${count(size)}]` : `{${count(size)}}`}
      </summary>
      {open && <Entries value={value} depth={depth - 1} />}
    </details>
  );
}

function Leaf({ value }: { value: unknown }) {
  const [shown, setShown] = useState(CHARACTERS_AT_ONCE);
  if (typeof value !== "string")
    return <span className="json-scalar">{JSON.stringify(value)}</span>;
  return (
    <>
      <span className="json-string">
        "{value.slice(0, shown)}
        {value.length > shown ? "…" : '"'}
      </span>
      <More left={value.length - shown} onClick={() => setShown(shown * 10)} />
    </>
  );
}

function More({ left, onClick }: { left: number; onClick: () => void }) {
  const t = useT();
  return (
    left > 0 && (
      <Button variant="ghost" small onClick={onClick}>
        {t.showMore(count(left))}
      </Button>
    )
  );
}

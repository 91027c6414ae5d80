import type { KeyboardEvent, ReactNode } from "react";

interface Props<Id> {
  label: string;
  tabs: readonly { id: Id; label: ReactNode }[];
  value: Id;
  onChange: (id: Id) => void;
}

const MOVES: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1 };

/** The strip alone. The caller renders the chosen panel. */
export function Tabs<Id extends string>({ label, tabs, value, onChange }: Props<Id>) {
  function move(event: KeyboardEvent) {
    const by = MOVES[event.key];
    if (!by) return;
    const index = (tabs.findIndex((tab) => tab.id === value) + by + tabs.length) % tabs.length;
    (event.currentTarget.children[index] as HTMLElement).focus();
    onChange(tabs[index]!.id);
  }
  return (
    <div className="tabs" role="tablist" aria-label={label} onKeyDown={move}>
      {tabs.map(({ id, label }) => (
        <button
          key={id}
          type="button"
          role="tab"
          aria-selected={id === value}
          tabIndex={id === value ? 0 : -1}
          onClick={() => onChange(id)}
        >
          {label}
        </button>
      ))}
    </div>
  );
}

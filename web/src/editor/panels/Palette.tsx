import { SearchX } from "lucide-react";
import { useState } from "react";
import { DRAGGED_MODULE, iconOf } from "../../graph";
import { Empty } from "../../ui";
import { useT } from "../strings";
import type { Catalogue } from "./catalogue";

/** In place of a type, for a node that holds others. No module's name has a space. */
export const GROUP = "a group";
const COMMON = ["router", "human", "llm", "agent", "http", "notification", "set"];

export function Palette({ modules, onAdd }: Catalogue & { onAdd: (type: string) => void }) {
  const t = useT();
  const [search, setSearch] = useState("");
  const wanted = search.trim().toLowerCase();
  const offers = [
    ...modules.map(({ name, summary, builtin }) => ({
      type: name,
      name,
      summary: summary.replaceAll("`", ""),
      rank: builtin ? COMMON.indexOf(name) + 1 || Infinity : 0,
    })),
    { type: GROUP, name: t.group, summary: t.groupSummary, rank: Infinity },
  ];
  const named = (offer: { name: string }) => +offer.name.toLowerCase().includes(wanted);
  const found = offers
    .filter((offer) => named(offer) || offer.summary.toLowerCase().includes(wanted))
    .sort((a, b) => named(b) - named(a) || a.rank - b.rank || 0);
  return (
    <div className="palette">
      <input
        type="search"
        aria-label={t.searchModules}
        placeholder={t.searchModules}
        value={search}
        onChange={(event) => setSearch(event.target.value)}
        onKeyDown={({ key, nativeEvent }) =>
          key === "Enter" && !nativeEvent.isComposing && found[0] && onAdd(found[0].type)
        }
      />
      <small className="muted">{t.paletteHint}</small>
      {found.map(({ type, name, summary }) => {
        const Icon = iconOf(type === GROUP ? null : type);
        return (
          <button
            key={type}
            className="tone-neutral"
            aria-label={t.addNamed(name)}
            title={summary}
            draggable
            onDragStart={(event) => event.dataTransfer.setData(DRAGGED_MODULE, type)}
            onClick={() => onAdd(type)}
          >
            <span className="graph-icon">
              <Icon />
            </span>
            <span className="grow">
              <strong>{name}</strong>
              <small>{summary}</small>
            </span>
          </button>
        );
      })}
      {!found.length && <Empty icon={SearchX} title={t.noModule} />}
    </div>
  );
}

import { structuredPatch } from "diff";
import { useMemo } from "react";
import { Empty } from "../../ui";
import { plain } from "../draft";
import { useT } from "../strings";
import { MOST_CHANGED } from "../text/merging";
import "./dialogs.css";

/** Worked out here, since one side may be a text that the server has not seen. */
export function Diff({ before, after }: { before: string; after: string }) {
  const t = useT();
  const patch = useMemo(() => {
    const options = { context: 3, maxEditLength: MOST_CHANGED };
    return structuredPatch("", "", plain(before), plain(after), "", "", options);
  }, [before, after]);
  if (!patch?.hunks.length) return <Empty title={patch ? t.noChanges : t.tooDifferent} />;
  return (
    <div className="diff mono" role="group" aria-label={t.changes} tabIndex={0}>
      {patch.hunks.map(({ newStart, lines }) => (
        <div key={newStart}>
          <small>{t.line(newStart)}</small>
          {lines.map((line, index) => {
            const Line = line[0] === "+" ? "ins" : line[0] === "-" ? "del" : "span";
            return line[0] !== "\\" && <Line key={index}>{line}</Line>;
          })}
        </div>
      ))}
    </div>
  );
}

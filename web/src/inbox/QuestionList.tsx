import { useVirtualizer } from "@tanstack/react-virtual";
import { useEffect, useRef } from "react";
import { Time } from "../ui";
import { nodeOf, type Question } from "./questions";
import { useT } from "./strings";

const ROW_HEIGHT = 58;
const LOADED_AHEAD = 50;
const LONGEST_ASK = 200;

interface Props {
  items: Question[];
  index: number;
  selected: ReadonlyMap<string, Question>;
  onOpen: (id: string) => void;
  onToggle?: (question: Question) => void;
  onNearEnd: () => void;
}

export function QuestionList({ items, index, selected, onOpen, onToggle, onNearEnd }: Props) {
  const t = useT();
  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: items.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 5,
  });
  const rows = list.getVirtualItems();
  const current = items[index]?.id;
  // Not on every change of the index, which would pull the list back as others answer.
  useEffect(() => {
    if (current) list.scrollToIndex(index);
  }, [current]);
  useEffect(() => {
    if ((rows.at(-1)?.index ?? 0) + LOADED_AHEAD > items.length) onNearEnd();
  });
  return (
    <div ref={scroller} className="inbox-list">
      <ul aria-label={t.questions} style={{ height: list.getTotalSize() }}>
        {rows.map(({ index: at, start }) => {
          const question = items[at]!;
          const ask = question.ask.slice(0, LONGEST_ASK);
          const about = [question.pipeline, nodeOf(question), question.row && t.row(question.row)];
          return (
            <li key={question.id} style={{ top: start, height: ROW_HEIGHT }}>
              {onToggle && (
                <label>
                  <input
                    type="checkbox"
                    aria-label={t.select(ask)}
                    checked={selected.has(question.id)}
                    onChange={() => onToggle(question)}
                  />
                </label>
              )}
              <button type="button" aria-current={at === index} onClick={() => onOpen(question.id)}>
                <span className="truncate">{ask}</span>
                <small className="row muted">
                  <span className="grow truncate">{about.filter(Boolean).join(" · ")}</span>
                  <Time at={question.asked_at} />
                </small>
              </button>
            </li>
          );
        })}
      </ul>
    </div>
  );
}

import { useVirtualizer } from "@tanstack/react-virtual";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import type { Key, KeyboardEvent, MouseEvent, ReactNode } from "react";

export interface GridColumn<Row> {
  title: ReactNode;
  cell: (row: Row) => ReactNode;
  /** With none, it shares what is left, and has at least `least`. */
  width?: number;
  least?: number;
  numeric?: boolean;
}

interface Props<Row> {
  label: string;
  columns: GridColumn<Row>[];
  count: number;
  /** Nothing, for a row that has not been loaded. */
  rowAt: (index: number) => Row | undefined;
  rowKey: (row: Row) => Key;
  isChosen?: (row: Row) => boolean;
  /** Told the first row that is drawn. */
  onScroll?: (first: number) => void;
}

const ROW_HEIGHT = 34;
const LEAST_WIDTH = 140;

/** A table of any length, which draws only what is in view. A row acts as its first link. */
export function Grid<Row>(props: Props<Row>) {
  const { label, columns, count, rowAt, rowKey, isChosen, onScroll } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const drawn = useVirtualizer({
    count,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 8,
  }).getVirtualItems();
  const first = drawn[0]?.index ?? 0;
  const tell = useEffectEvent(() => onScroll?.(first));
  useEffect(() => tell(), [first]);

  const minWidth = columns.reduce((sum, it) => sum + (it.width ?? it.least ?? LEAST_WIDTH), 0);
  const paddingBottom = (count - first - drawn.length) * ROW_HEIGHT;
  const classOf = ({ numeric }: GridColumn<Row>) => (numeric ? "number" : undefined);
  return (
    <div className="grid" ref={scroller}>
      <div style={{ minWidth, paddingTop: first * ROW_HEIGHT, paddingBottom }}>
        <table aria-label={label} aria-rowcount={count + 1}>
          <thead>
            <tr aria-rowindex={1}>
              {columns.map((column, at) => (
                <th key={at} className={classOf(column)} style={{ width: column.width }}>
                  {column.title}
                </th>
              ))}
            </tr>
          </thead>
          <tbody onClick={follow} onKeyDown={move}>
            {drawn.map(({ index }) => {
              const row = rowAt(index);
              return (
                <tr
                  key={row ? `row ${rowKey(row)}` : index}
                  aria-rowindex={index + 2}
                  className={row ? (isChosen?.(row) ? "chosen" : undefined) : "awaited"}
                >
                  {columns.map((column, at) => (
                    <td key={at} className={classOf(column)}>
                      {row && column.cell(row)}
                    </td>
                  ))}
                </tr>
              );
            })}
          </tbody>
        </table>
      </div>
    </div>
  );
}

function follow(event: MouseEvent) {
  const target = event.target as Element;
  if (target.closest("a") || !getSelection()?.isCollapsed) return;
  target.closest("tr")?.querySelector("a")?.click();
}

function move(event: KeyboardEvent) {
  if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
  const row = (event.target as Element).closest("tr");
  const next = event.key === "ArrowDown" ? row?.nextElementSibling : row?.previousElementSibling;
  next?.querySelector("a")?.focus();
  event.preventDefault();
}

const PAGE = 100;
const SETTLE_MS = 40;

/** The part of a long list to ask for. It follows a grid once that has stopped scrolling. */
export function usePaging() {
  const [wanted, setWanted] = useState(0);
  const [offset, setOffset] = useState(0);
  useEffect(() => {
    const timer = setTimeout(() => setOffset(wanted), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [wanted]);
  const onScroll = (first: number) => setWanted(Math.max(0, Math.floor(first / PAGE - 0.5)) * PAGE);
  return { offset, limit: 3 * PAGE, onScroll };
}

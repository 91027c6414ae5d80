/** A batch as a table, and one of its rows. */
import { useMutation } from "@tanstack/react-query";
import { Download, SearchX } from "lucide-react";
import { useMemo, useState } from "react";
import { Link, useNavigate } from "react-router";
import { api, download, type Schemas } from "../api/client";
import { count } from "../i18n/format";
import { Button, Empty, Failure, Json, Loaded, Loading, Status } from "../ui";
import { Grid, usePaging, type GridColumn } from "./Grid";
import { useLive } from "./live";
import { isWithin, type Run } from "./model";
import { Panel, StatusFilter } from "./parts";
import { usePlace } from "./place";
import { StepList } from "./Steps";
import { useT } from "./strings";

type Row = Schemas["Row"];

const STATUSES: Row["status"][] = ["succeeded", "failed", "waiting", "stopped", "pending"];
const FORMATS = { csv: "CSV", xlsx: "Excel", jsonl: "JSON Lines" };
const MOST_CHARACTERS = 300;

export function Rows({ run, batch }: { run: Run; batch: Schemas["BatchState"] }) {
  const place = usePlace();
  const navigate = useNavigate();
  const status = STATUSES.filter((it) => it === place.status);
  const [format, setFormat] = useState<keyof typeof FORMATS>("csv");
  const t = useT();
  const saving = useMutation({
    mutationFn: () =>
      download(`${run.run_id}.${format}`, "/api/runs/{run_id}/rows/file", {
        path: { run_id: run.run_id },
        query: { format, status },
      }),
  });
  return (
    <>
      <div className="run-tools">
        <StatusFilter
          statuses={STATUSES}
          chosen={status}
          counts={run.progress === 1 ? batch.rows : undefined}
          onPress={(it) => navigate(place.toStatus(it), { replace: true })}
        />
        <span className="grow" />
        <select
          aria-label={t.format}
          value={format}
          onChange={(event) => setFormat(event.target.value as typeof format)}
        >
          {Object.entries(FORMATS).map(([value, name]) => (
            <option key={value} value={value}>
              {name}
            </option>
          ))}
        </select>
        <Button icon={Download} busy={saving.isPending} onClick={() => saving.mutate()}>
          {t.download}
        </Button>
      </div>
      <Failure error={saving.error} />
      <RowTable key={place.status} run={run} status={status} />
    </>
  );
}

function RowTable({ run, status }: { run: Run; status: Row["status"][] }) {
  const t = useT();
  const place = usePlace();
  const { offset, limit, onScroll } = usePaging();
  const rows = useLive(
    ["rows", status],
    async (path, signal) => {
      const query = { status, offset, limit, partial: true };
      return { ...(await api.get("/api/runs/{run_id}/rows", { path, query, signal })), offset };
    },
    { part: offset },
  );
  const link = ({ row }: Row) => (
    <Link to={place.toRow(row)} aria-label={t.rowTitle(row)}>
      {count(row)}
    </Link>
  );
  function statusOf({ status }: Row) {
    const isOpen = status === "stopped" || status === "pending";
    // The part of the journal that says how it ended may not have been read yet.
    if (isOpen && rows.data?.progress !== 1) return <span className="muted">…</span>;
    return (
      <Status status={status === "stopped" && run.status === "running" ? "running" : status} />
    );
  }
  const names = (rows.data?.columns ?? []).filter(
    (name) => name !== "run_status" && (name !== "run_error" || run.batch?.rows.failed),
  );
  // From the first rows that come, so that the columns keep still while it scrolls.
  const widths = useMemo(
    () => names.map((name) => widthOf(name, rows.data?.items ?? [])),
    [JSON.stringify(names)],
  );
  const widest = widths.indexOf(Math.max(...widths));
  const columns: GridColumn<Row>[] = [
    { title: t.row, width: 88, numeric: true, cell: link },
    { title: t.status, width: 124, cell: statusOf },
    ...names.map((name, at) => ({
      title: name === "run_error" ? t.error : name,
      [at === widest ? "least" : "width"]: widths[at],
      cell: (row: Row) => <span title={textIn(row, name)}>{textIn(row, name)}</span>,
    })),
  ];
  return (
    <Loaded query={rows}>
      {({ items, total, offset, progress }) => {
        if (!total) return progress < 1 ? <Loading /> : <Empty icon={SearchX} title={t.noRows} />;
        return (
          <Grid
            label={t.rows}
            columns={columns}
            count={total}
            rowAt={(index) => items[index - offset]}
            rowKey={({ row }) => row}
            isChosen={({ row }) => row === place.row}
            onScroll={onScroll}
          />
        );
      }}
    </Loaded>
  );
}

function textIn({ cells }: Row, name: string): string {
  const value = Object.hasOwn(cells, name) ? (cells[name] ?? "") : "";
  return (typeof value === "string" ? value : JSON.stringify(value)).slice(0, MOST_CHARACTERS);
}

/** In pixels, at about eight to a character. */
function widthOf(name: string, rows: Row[]): number {
  const longest = Math.max(name.length, ...rows.map((row) => textIn(row, name).length));
  return Math.min(340, Math.max(name === "run_error" ? 240 : 90, 40 + 8 * longest));
}

export function RowPanel({ row }: { row: number }) {
  const t = useT();
  const found = useLive(
    ["row", row],
    (path, signal) => {
      const query = { offset: row - 1, limit: 1, partial: true };
      return api.get("/api/runs/{run_id}/rows", { path, query, signal });
    },
    { concerns: (path) => isWithin(path, `rows[${row - 1}]`) },
  );
  return (
    <Panel title={t.rowTitle(row)}>
      <Loaded query={found}>
        {({ items: [it], progress }) => {
          if (!it) return <Empty icon={SearchX} title={t.noRows} />;
          if (progress < 1 && it.status === "pending") return <Loading />;
          return (
            <>
              <div className="run-scroll cells" tabIndex={0}>
                <Json value={it.cells} />
              </div>
              <StepList filter={{ row }} />
            </>
          );
        }}
      </Loaded>
    </Panel>
  );
}

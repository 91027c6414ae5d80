import { Workflow } from "lucide-react";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { links } from "../app/links";
import { count, duration, percent } from "../i18n/format";
import { Card, Empty, Status, statusTone, Table, useStatusWords, type Column } from "../ui";
import { useFirstFew } from "./few";
import { useT } from "./strings";

type Row = Schemas["Health"] & { name: string; runs: number };

const ORDER = [
  "succeeded",
  "failed",
  "partial",
  "running",
  "waiting",
  "interrupted",
  "cancelled",
] as const;

export function Health({ pipelines }: { pipelines: Record<string, Schemas["Health"]> }) {
  const t = useT();
  const all = Object.entries(pipelines)
    .map(([name, it]) => ({
      ...it,
      name,
      runs: Object.values(it.statuses).reduce((a, b) => a + b, 0),
    }))
    .sort((a, b) => b.runs - a.runs);
  const [rows, showAll] = useFirstFew(all, 6);
  const columns: Column<Row>[] = [
    { title: t.pipeline, cell: ({ name }) => <Link to={links.runsOf({ name })}>{name}</Link> },
    { title: t.runs, numeric: true, width: 80, cell: (row) => count(row.runs) },
    { title: t.outcome, width: "42%", cell: (row) => <Outcomes row={row} /> },
    {
      title: t.success,
      numeric: true,
      cell: ({ success_rate: it }) => (it === null ? "–" : percent(it)),
    },
    { title: t.p50, numeric: true, cell: (row) => duration(row.duration?.p50) },
    { title: t.p90, numeric: true, cell: (row) => duration(row.duration?.p90) },
  ];
  const onward = (
    <Link className="button" to={links.pipelines}>
      {t.toPipelines}
    </Link>
  );
  return (
    <Card title={t.pipelines} aside={showAll}>
      {rows.length ? (
        <Table label={t.pipelines} columns={columns} rows={rows} rowKey={(row) => row.name} />
      ) : (
        <Empty icon={Workflow} title={t.noRuns} action={onward} />
      )}
    </Card>
  );
}

function Outcomes({ row: { name, statuses } }: { row: Row }) {
  const words = useStatusWords();
  const present = ORDER.filter((status) => statuses[status]);
  return (
    <div className="overview-outcomes">
      <div className="overview-bar">
        {present.map((status) => (
          <span
            key={status}
            className={`tone-${statusTone(status)}`}
            style={{ flexGrow: statuses[status] }}
          />
        ))}
      </div>
      {present.map((status) => (
        <Link key={status} to={links.runsOf({ name, status })} title={words[status]}>
          <Status status={status} iconOnly />
          {count(statuses[status]!)}
        </Link>
      ))}
    </div>
  );
}

import type { UseQueryResult } from "@tanstack/react-query";
import { CalendarClock } from "lucide-react";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { links } from "../app/links";
import { Badge, Card, Empty, Loaded, Notice, ProblemLine, Table, Time, type Column } from "../ui";
import { useFirstFew } from "./few";
import { useT } from "./strings";

const OVERDUE_SECONDS = 60;

const seconds = (iso: string) => Date.parse(iso) / 1000;

export function Schedules({ query }: { query: UseQueryResult<Schemas["PipelineList"]> }) {
  const t = useT();
  const [rows, showAll] = useFirstFew(
    query.data?.items.flatMap((it) => it.schedule ?? []) ?? [],
    6,
  );
  const columns: Column<Schemas["ScheduleInfo"]>[] = [
    {
      title: t.pipeline,
      cell: ({ pipeline, cron, timezone, problem }) => (
        <>
          <Link to={links.pipeline(pipeline)}>{pipeline}</Link>
          <small className="overview-types muted">
            <code>{cron}</code> {timezone}
          </small>
          {problem && <Notice tone="warn">{problem}</Notice>}
        </>
      ),
    },
    {
      title: t.last,
      cell: ({ last_at: at, last_run_id: id }) =>
        at && id ? (
          <Link to={links.run(id)}>
            <Time at={seconds(at)} />
          </Link>
        ) : (
          "–"
        ),
    },
    { title: t.next, cell: ({ next_at: at }) => (at ? <Due at={seconds(at)} /> : "–") },
  ];
  return (
    <Card title={t.schedules} aside={showAll}>
      <Loaded query={query}>
        {() =>
          rows.length ? (
            <Table label={t.schedules} columns={columns} rows={rows} rowKey={(it) => it.pipeline} />
          ) : (
            <Empty icon={CalendarClock} title={t.noSchedules} />
          )
        }
      </Loaded>
    </Card>
  );
}

function Due({ at }: { at: number }) {
  const t = useT();
  const isOverdue = at < Date.now() / 1000 - OVERDUE_SECONDS;
  return (
    <>
      <Time at={at} /> {isOverdue && <Badge tone="warn">{t.overdue}</Badge>}
    </>
  );
}

export function Problems({ problems }: { problems: Schemas["Problem"][] }) {
  const t = useT();
  const [shown, showAll] = useFirstFew(problems, 3);
  if (!problems.length) return null;
  return (
    <Notice tone="warn">
      <div className="row">
        <h2>{t.broken}</h2>
        <span className="muted grow">{t.brokenHint}</span>
        {showAll}
      </div>
      {shown.map((problem, index) => (
        <ProblemLine key={index} {...problem} />
      ))}
    </Notice>
  );
}

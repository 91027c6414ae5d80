import type { UseQueryResult } from "@tanstack/react-query";
import { Server } from "lucide-react";
import type { Schemas } from "../api/client";
import { count } from "../i18n/format";
import { Badge, Card, Empty, ErrorState, Loaded, Notice, Table, type Column } from "../ui";
import { useT } from "./strings";

export function Workers({ query }: { query: UseQueryResult<Schemas["Fleet"]> }) {
  const t = useT();
  const queued = Object.values(query.data?.queues ?? {}).reduce((a, b) => a + b, 0);
  const depth = query.data?.broker && (
    <Badge tone={queued ? "warn" : "neutral"}>{t.queued(count(queued))}</Badge>
  );
  // The broker can be down while the server is up, and old figures would hide that.
  if (query.error)
    return (
      <Card title={t.workers}>
        <ErrorState error={query.error} />
      </Card>
    );
  return (
    <Card title={t.workers} aside={depth}>
      <Loaded query={query}>
        {(fleet) =>
          fleet.broker ? (
            <Fleet {...fleet} />
          ) : (
            <Empty icon={Server} title={t.noBroker}>
              {t.noBrokerHint}
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

function Fleet({ workers, queues }: Schemas["Fleet"]) {
  const t = useT();
  const waiting = Object.entries(queues)
    .filter(([, depth]) => depth)
    .sort(([, a], [, b]) => b - a);
  const workerColumns: Column<Schemas["WorkerInfo"]>[] = [
    {
      title: t.worker,
      cell: ({ host, pid, types, draining }) => (
        <>
          {host} <span className="muted">{pid}</span>{" "}
          {draining && <Badge tone="warn">{t.draining}</Badge>}
          <small className="overview-types muted" title={types.join(", ")}>
            {types.join(", ")}
          </small>
        </>
      ),
    },
    {
      title: t.slots,
      numeric: true,
      width: 170,
      cell: ({ busy, slots }) => (
        <div className="row">
          <div className="overview-bar grow">
            <span
              className="tone-info"
              style={{ width: `${(100 * busy) / slots}%`, minWidth: 0 }}
            />
          </div>
          {count(busy)} / {count(slots)}
        </div>
      ),
    },
  ];
  const queueColumns: Column<[string, number]>[] = [
    { title: t.queue, cell: ([type]) => <code>{type}</code> },
    { title: t.depth, numeric: true, cell: ([, depth]) => count(depth) },
  ];
  return (
    <>
      {workers.length ? (
        <Table label={t.workers} columns={workerColumns} rows={workers} rowKey={(it) => it.id} />
      ) : (
        <Notice tone="warn">{t.noWorkers}</Notice>
      )}
      {waiting.length > 0 && (
        <Table label={t.queue} columns={queueColumns} rows={waiting} rowKey={([type]) => type} />
      )}
    </>
  );
}

import { useQuery } from "@tanstack/react-query";
import { ListChecks, SearchX } from "lucide-react";
import { useEffect, useEffectEvent, useState } from "react";
import { Link, useSearchParams } from "react-router";
import { api } from "../api/client";
import { links } from "../app/links";
import { Empty, Failure, Loaded, Page, Status, Time } from "../ui";
import { Grid, type GridColumn } from "./Grid";
import { useRuns, type Filter } from "./listing";
import type { RunLine, RunStatus } from "./model";
import { Age, StatusFilter } from "./parts";
import "./runs.css";
import { useT } from "./strings";

const STATUSES: RunStatus[] = [
  "running",
  "waiting",
  "succeeded",
  "failed",
  "partial",
  "interrupted",
  "cancelled",
];
const TYPING_MS = 200;
const ROWS_AHEAD = 100;

export default function RunList() {
  const t = useT();
  const [search, setSearch] = useSearchParams();
  const filter: Filter = {
    name: search.get("name") || undefined,
    status: STATUSES.filter((it) => search.getAll("status").includes(it)),
    search: search.get("search") ?? "",
  };
  const runs = useRuns(filter);

  function change(changes: Partial<Filter>) {
    const pairs = Object.entries({ ...filter, ...changes }).filter(([, value]) => value?.length);
    setSearch(Object.fromEntries(pairs), { replace: true });
  }
  function loadMore(first: number) {
    const isNearEnd = first + ROWS_AHEAD > (runs.data?.length ?? 0);
    if (isNearEnd && runs.hasNextPage && !runs.isFetchingNextPage) void runs.fetchNextPage();
  }
  const columns: GridColumn<RunLine>[] = [
    { title: t.status, width: 140, cell: (run) => <Standing run={run} /> },
    {
      title: t.run,
      cell: ({ run_id }) => (
        <Link className="mono" to={links.run(run_id)}>
          {run_id}
        </Link>
      ),
    },
    { title: t.pipeline, cell: (run) => run.name },
    { title: t.started, width: 170, cell: (run) => <Time at={run.created_at} /> },
    { title: t.duration, width: 130, numeric: true, cell: (run) => <Age run={run} /> },
  ];
  return (
    <Page title={t.runs} flush>
      <Filters filter={filter} change={change} />
      <Failure error={runs.data && runs.error} />
      <Loaded query={runs}>
        {(found) =>
          found.length ? (
            <Grid
              key={JSON.stringify(filter)}
              label={t.runs}
              columns={columns}
              count={found.length}
              rowAt={(index) => found[index]}
              rowKey={(run) => run.run_id}
              onScroll={loadMore}
            />
          ) : (
            <NoRuns isFiltered={search.size > 0} />
          )
        }
      </Loaded>
    </Page>
  );
}

/** A budget leaves a run partial, as a limit on rows does. Only its journal tells which it was. */
function Standing({ run: { run_id, status, updated_at } }: { run: RunLine }) {
  const { data: isOverBudget } = useQuery({
    queryKey: ["over-budget", run_id, status, updated_at],
    queryFn: ({ signal }) =>
      api.get("/api/runs/{run_id}/over-budget", { path: { run_id }, signal }),
    enabled: status === "partial",
    staleTime: Infinity,
  });
  return <Status status={isOverBudget ? "overBudget" : status} />;
}

function NoRuns({ isFiltered }: { isFiltered: boolean }) {
  const t = useT();
  const action = (
    <Link className="button" to={isFiltered ? links.runs : links.pipelines}>
      {isFiltered ? t.clearFilters : t.toPipelines}
    </Link>
  );
  if (isFiltered) return <Empty icon={SearchX} title={t.noMatch} action={action} />;
  return (
    <Empty icon={ListChecks} title={t.noRuns} action={action}>
      {t.noRunsHint}
    </Empty>
  );
}

function Filters({ filter, change }: { filter: Filter; change: (to: Partial<Filter>) => void }) {
  const t = useT();
  const [typed, setTyped] = useState<string>();
  const submit = useEffectEvent((search: string) => change({ search }));
  useEffect(() => {
    if (typed === undefined) return;
    if (typed === filter.search) return setTyped(undefined);
    const timer = setTimeout(() => submit(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed, filter.search]);

  const served = useQuery({
    queryKey: ["runs", "names"],
    queryFn: async () => (await api.get("/api/pipelines")).items.map((it) => it.name),
  });
  const names = new Set([...(served.data ?? []), ...(filter.name ? [filter.name] : [])]);
  const toggled = (status: RunStatus) =>
    STATUSES.filter((it) => filter.status.includes(it) !== (it === status));
  return (
    <div className="run-tools" role="search">
      <input
        type="search"
        aria-label={t.search}
        placeholder={t.search}
        value={typed ?? filter.search}
        onChange={(event) => setTyped(event.target.value)}
      />
      <select
        aria-label={t.pipeline}
        value={filter.name ?? ""}
        onChange={(event) => change({ name: event.target.value })}
      >
        <option value="">{t.allPipelines}</option>
        {[...names].map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      <StatusFilter
        statuses={STATUSES}
        chosen={filter.status}
        onPress={(status) => change({ status: status ? toggled(status) : [] })}
      />
    </div>
  );
}

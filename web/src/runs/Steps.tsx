/** Lists of steps: all of a run's, a node's, a row's, or those inside one step. */
import { CircleDashed } from "lucide-react";
import { Link, Navigate, useNavigate } from "react-router";
import { api } from "../api/client";
import { duration } from "../i18n/format";
import { Empty, Loaded, Loading } from "../ui";
import { Grid, usePaging, type GridColumn } from "./Grid";
import { useLive } from "./live";
import { timeOf, type Run, type StepLine } from "./model";
import { Panel, StatusFilter, StepStanding } from "./parts";
import { usePlace } from "./place";
import { useT } from "./strings";

type StepStatus = StepLine["status"];

const STATUSES: StepStatus[] = [
  "running",
  "retrying",
  "waiting",
  "ready",
  "succeeded",
  "failed",
  "stopped",
  "passed",
];

interface Filter {
  node?: string;
  inside?: string;
  row?: number;
  status?: StepStatus[];
}

export function Steps({ run }: { run: Run }) {
  const place = usePlace();
  const navigate = useNavigate();
  const status = STATUSES.filter((it) => it === place.status);
  const nodes = Object.values(run.nodes);
  return (
    <>
      <div className="run-tools">
        <StatusFilter
          statuses={STATUSES.filter((it) => it === place.status || nodes.some((of) => of[it]))}
          chosen={status}
          onPress={(it) => navigate(place.toStatus(it), { replace: true })}
        />
      </div>
      <StepList key={place.status} filter={{ status }} wide />
    </>
  );
}

export function NodePanel({ node }: { node: string }) {
  return (
    <Panel title={node}>
      <StepList filter={{ node }} />
    </Panel>
  );
}

export function StepList({ filter, wide }: { filter: Filter; wide?: boolean }) {
  const t = useT();
  const place = usePlace();
  const { offset, limit, onScroll } = usePaging();
  const steps = useLive(
    ["steps", filter],
    async (path, signal) => {
      const query = { ...filter, offset, limit, partial: true };
      return { ...(await api.get("/api/runs/{run_id}/steps", { path, query, signal })), offset };
    },
    { part: offset },
  );
  const known = filter.row ? `rows[${filter.row - 1}]/` : `${filter.inside}/`;
  const columns: GridColumn<StepLine>[] = [
    { title: t.status, width: 118, cell: (step) => <StepStanding status={step.status} /> },
    {
      title: t.step,
      cell: ({ path }) => (
        <Link className="mono" to={place.toStep(path)} title={path}>
          {path.startsWith(known) ? path.slice(known.length) : path}
        </Link>
      ),
    },
    { title: t.duration, width: 92, numeric: true, cell: (step) => duration(timeOf(step)) },
    { title: t.attempts, width: 84, numeric: true, cell: (step) => step.attempts },
    { title: t.error, cell: ({ error }) => <span title={error ?? undefined}>{error}</span> },
  ];
  return (
    <Loaded query={steps}>
      {({ items, total, offset, progress }) => {
        if (!total)
          return progress < 1 ? <Loading /> : <Empty icon={CircleDashed} title={t.noSteps} />;
        if (filter.node && total === 1 && progress === 1 && items[0]) {
          return <Navigate to={place.toOnlyStep(items[0].path)} replace />;
        }
        return (
          <Grid
            label={t.steps}
            columns={wide ? columns : columns.slice(0, 3)}
            count={total}
            rowAt={(index) => items[index - offset]}
            rowKey={(step) => step.path}
            isChosen={(step) => step.path === place.path}
            onScroll={onScroll}
          />
        );
      }}
    </Loaded>
  );
}

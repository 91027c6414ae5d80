import { useMemo } from "react";
import { Link, useNavigate, useParams } from "react-router";
import { api } from "../api/client";
import { links } from "../app/links";
import { count, percent } from "../i18n/format";
import { Json, Loaded, Loading, Page, Status, Tabs, Time, useKeyDown } from "../ui";
import { Actions } from "./Actions";
import { Feed, FeedContext, Follow, useLive } from "./live";
import type { Run } from "./model";
import { Notices } from "./Notices";
import { Age, Fact, IsHalted, Section, SpentFacts, Traceback } from "./parts";
import { usePlace } from "./place";
import { RowPanel, Rows } from "./Rows";
import { RunGraph } from "./RunGraph";
import "./runs.css";
import { StepPanel } from "./StepPanel";
import { NodePanel, Steps } from "./Steps";
import { useT } from "./strings";
import { Timeline } from "./Timeline";

export default function RunView() {
  const { id = "" } = useParams();
  const feed = useMemo(() => new Feed(id), [id]);
  return (
    <FeedContext key={id} value={feed}>
      <RunPage id={id} />
    </FeedContext>
  );
}

function RunPage({ id }: { id: string }) {
  const t = useT();
  const query = useLive(["state"], (path, signal) =>
    api.get("/api/runs/{run_id}", { path, query: { partial: true }, signal }),
  );
  const run = query.data;
  return (
    <Page
      title={id}
      list={{ name: t.runs, to: links.runs }}
      beside={run && <Status status={run.refusal ? "overBudget" : run.status} />}
      actions={run && <Actions run={run} />}
      flush
    >
      {run?.progress === 1 && <Follow key={run.updated_at} run={run} />}
      <Loaded query={query}>
        {(run) => (
          <IsHalted value={run.status === "partial"}>
            <Body run={run} />
          </IsHalted>
        )}
      </Loaded>
    </Page>
  );
}

function Body({ run }: { run: Run }) {
  const t = useT();
  const place = usePlace();
  const navigate = useNavigate();
  const views = {
    ...(run.batch && { rows: <Rows run={run} batch={run.batch} /> }),
    graph: <RunGraph />,
    timeline: <Timeline />,
    steps: <Steps run={run} />,
    result: <Result run={run} />,
  };
  const ids = Object.keys(views) as (keyof typeof views)[];
  const tab = ids.find((id) => id === place.tab) ?? ids[0]!;
  // On the window, since the link that opened a step is often gone, and the focus with it.
  useKeyDown(({ key }) => {
    const isOpen = place.path ?? place.row ?? place.node;
    if (key === "Escape" && isOpen && !document.querySelector("dialog")) navigate(place.toClosed);
  });
  return (
    <div className="run">
      <div className="run-main">
        <Facts run={run} />
        <Notices run={run} />
        <Tabs
          label={t.views}
          tabs={ids.map((id) => ({ id, label: t[id] }))}
          value={tab}
          onChange={(id) => navigate(place.toTab(id), { replace: true })}
        />
        <div className="run-tab" role="tabpanel" aria-label={t[tab]}>
          {views[tab]}
        </div>
      </div>
      {place.path !== undefined ? (
        <StepPanel key={place.path} path={place.path} />
      ) : place.row ? (
        <RowPanel key={place.row} row={place.row} />
      ) : (
        place.node && <NodePanel key={place.node} node={place.node} />
      )}
    </div>
  );
}

function Facts({ run }: { run: Run }) {
  const t = useT();
  return (
    <dl className="facts">
      <Fact name={t.pipeline}>
        {run.revision === null ? (
          run.name
        ) : (
          <>
            <Link to={links.pipeline(run.name)}>{run.name}</Link>{" "}
            <span className="muted">{t.revision(run.revision)}</span>
          </>
        )}
      </Fact>
      <Fact name={t.started}>
        <Time at={run.created_at} />
      </Fact>
      <Fact name={t.duration}>
        <Age run={run} />
      </Fact>
      {run.batch && <Fact name={t.rows}>{count(run.batch.count)}</Fact>}
      {run.progress === 1 ? (
        <SpentFacts spent={run.spent} />
      ) : (
        <Fact name={t.reading}>
          <progress aria-label={t.reading} value={run.progress} /> {percent(run.progress)}
        </Fact>
      )}
    </dl>
  );
}

function Result({ run }: { run: Run }) {
  const t = useT();
  if (run.progress < 1) return <Loading />;
  const unlisted = run.error_count - run.errors.length;
  return (
    <div className="run-scroll" tabIndex={0}>
      {run.error_count > 0 && (
        <Section title={t.errors}>
          {run.errors.map((error, index) => (
            <pre key={index} className="well tone-danger">
              {error}
            </pre>
          ))}
          {unlisted > 0 && <p className="muted">{t.andMore(unlisted)}</p>}
          <Traceback text={run.traceback} />
        </Section>
      )}
      <Section title={run.status === "succeeded" ? t.result : t.writtenSoFar}>
        <Json value={run.context} />
      </Section>
      <Section title={t.input}>
        <Json value={run.input} />
      </Section>
    </div>
  );
}

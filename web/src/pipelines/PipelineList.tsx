import { useQuery } from "@tanstack/react-query";
import {
  CalendarClock,
  CircleAlert,
  Play,
  Plus,
  SearchX,
  Trash2,
  Webhook,
  Workflow,
} from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { type Schemas, api } from "../api/client";
import { useMay } from "../api/session";
import { links } from "../app/links";
import {
  Badge,
  Button,
  type Column,
  Empty,
  Loaded,
  Notice,
  Page,
  ProblemLine,
  Table,
  Time,
} from "../ui";
import { DeleteDialog, NewDialog } from "./dialogs";
import "./pipelines.css";
import { RunDialog } from "./RunDialog";
import { useT } from "./strings";

type Line = Schemas["PipelineLine"];
type Asked = { to: "create" } | { to: "run" | "delete"; name: string };

export default function PipelineList() {
  const t = useT();
  const mayEdit = useMay("admin");
  const [search, setSearch] = useState("");
  const [asked, ask] = useState<Asked>();
  const columns = useColumns(ask);
  const query = useQuery({
    queryKey: ["pipelines"],
    queryFn: () => api.get("/api/pipelines"),
    refetchInterval: 10_000,
  });
  const all = query.data?.items ?? [];
  const rows = all.filter(({ name, description }) =>
    `${name}\n${description}`.toLowerCase().includes(search.trim().toLowerCase()),
  );
  const close = () => ask(undefined);
  const actions = (
    <>
      <input
        type="search"
        aria-label={t.search}
        placeholder={t.search}
        value={search}
        onChange={(event) => setSearch(event.target.value)}
      />
      {mayEdit && (
        <Button variant="primary" icon={Plus} onClick={() => ask({ to: "create" })}>
          {t.create}
        </Button>
      )}
    </>
  );
  return (
    <Page title={t.pipelines} actions={actions} flush>
      <Loaded query={query}>
        {({ problems }) => (
          <>
            {problems.length > 0 && <Problems problems={problems} />}
            {rows.length ? (
              <div className="pipelines">
                <Table
                  label={t.pipelines}
                  columns={columns}
                  rows={rows}
                  rowKey={(row) => row.name}
                />
              </div>
            ) : all.length ? (
              <Empty icon={SearchX} title={t.noMatch} />
            ) : (
              <Empty icon={Workflow} title={t.none}>
                {mayEdit && t.noneHint}
              </Empty>
            )}
          </>
        )}
      </Loaded>
      {asked?.to === "create" && <NewDialog taken={all.map(({ name }) => name)} onClose={close} />}
      {asked?.to === "run" && <RunDialog name={asked.name} onClose={close} />}
      {asked?.to === "delete" && <DeleteDialog name={asked.name} onClose={close} />}
    </Page>
  );
}

function Problems({ problems }: { problems: Schemas["Problem"][] }) {
  return (
    <div className="pipelines-problems">
      <Notice tone="warn">
        {problems.map((problem, index) => (
          <ProblemLine key={index} {...problem} />
        ))}
      </Notice>
    </div>
  );
}

function useColumns(ask: (asked: Asked) => void): Column<Line>[] {
  const t = useT();
  const mayEdit = useMay("admin");
  const mayRun = useMay("run");
  const named = ({ name, description, runnable }: Line) => (
    <>
      <span className="row">
        <Link to={links.pipeline(name)}>{name}</Link>
        {!runnable && (
          <Badge tone="danger">
            <CircleAlert />
            {t.broken}
          </Badge>
        )}
      </span>
      <p className="muted">{description}</p>
    </>
  );
  const starts = ({ schedule, webhook }: Line) => (
    <span className="row">
      {schedule && (
        <Badge>
          <CalendarClock />
          {t.scheduled}
        </Badge>
      )}
      {webhook && (
        <Badge>
          <Webhook />
          {t.webhook}
        </Badge>
      )}
      {!schedule && !webhook && <span className="muted">{t.byHand}</span>}
    </span>
  );
  const changed = ({ time, origin, author }: Line) => (
    <>
      <Time at={time} />
      <p className="muted">{origin === "folder" ? t.fromFolder : author}</p>
    </>
  );
  const actions = ({ name, runnable }: Line) => (
    <span className="row">
      <Link className="button small ghost" to={links.runsOf({ name })}>
        {t.runs}
      </Link>
      {mayRun && (
        <Button
          small
          icon={Play}
          label={t.runNamed(name)}
          disabled={!runnable}
          onClick={() => ask({ to: "run", name })}
        >
          {t.run}
        </Button>
      )}
      {mayEdit && (
        <Button
          small
          variant="ghost"
          icon={Trash2}
          label={t.removeNamed(name)}
          onClick={() => ask({ to: "delete", name })}
        />
      )}
    </span>
  );
  return [
    { title: t.name, cell: named },
    { title: t.starts, cell: starts, width: 130 },
    { title: t.revision, cell: (row) => row.revision, numeric: true, width: 80 },
    { title: t.changed, cell: changed, width: 160 },
    { title: t.actions, cell: actions, numeric: true, width: 1 },
  ];
}

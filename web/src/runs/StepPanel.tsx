import { GitFork } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { useMay } from "../api/session";
import { links } from "../app/links";
import { locale } from "../i18n";
import { dateTime, duration } from "../i18n/format";
import { Badge, Button, Json, Loaded, Tabs, Time } from "../ui";
import { Conversation } from "./Conversation";
import { streamOf, useNotes, useStep } from "./detail";
import { Fork } from "./Fork";
import { timeOf, type Note, type Step, type StepDetail } from "./model";
import { Fact, Panel, Section, SpentFacts, Traceback, StepStanding } from "./parts";
import { usePlace } from "./place";
import { StepList } from "./Steps";
import { useT } from "./strings";

const MOST_LINES = 1000;

export function StepPanel({ path }: { path: string }) {
  const t = useT();
  const place = usePlace();
  const mayRun = useMay("run");
  const [isForking, setForking] = useState(false);
  const query = useStep(path);
  const beside = query.data && (
    <>
      <StepStanding status={query.data.step.status} />
      {mayRun && (
        <Button className="fork" small icon={GitFork} onClick={() => setForking(true)}>
          {t.fork}
        </Button>
      )}
    </>
  );
  return (
    <Panel title={path} beside={beside} back={!!(place.node ?? place.row)}>
      <Loaded query={query}>{(detail) => <Details detail={detail} />}</Loaded>
      {isForking && query.data && <Fork detail={query.data} onClose={() => setForking(false)} />}
    </Panel>
  );
}

function Details({ detail }: { detail: StepDetail }) {
  const t = useT();
  const { step } = detail;
  const notes = useNotes(detail);
  const logs = notes.filter((note) => note.kind === "log");
  const views = {
    ...(step.messages && { conversation: <Conversation agent={step} /> }),
    data: <Data detail={detail} stream={streamOf(notes)} />,
    context: <Context detail={detail} />,
    ...(step.nests && { steps: <StepList filter={{ inside: step.path }} /> }),
    ...(!step.nests && { attempts: <Attempts step={step} />, logs: <Logs lines={logs} /> }),
  };
  type Id = keyof typeof views;
  const ids = Object.keys(views) as Id[];
  const [chosen, setChosen] = useState<Id>();
  const tab = chosen ?? ids[0]!;
  const sizes: Partial<Record<Id, number>> = { attempts: step.attempts.length, logs: logs.length };
  const label = (id: Id) => (
    <>
      {t[id]} {!!sizes[id] && <Badge>{sizes[id]}</Badge>}
    </>
  );
  return (
    <>
      <dl className="facts">
        <Fact name={t.started}>{step.started_at ? <Time at={step.started_at} /> : "–"}</Fact>
        <Fact name={t.duration}>{duration(timeOf(step))}</Fact>
        <SpentFacts spent={step.spent} />
      </dl>
      <Tabs
        label={t.step}
        tabs={ids.map((id) => ({ id, label: label(id) }))}
        value={tab}
        onChange={setChosen}
      />
      <div
        key={tab}
        className={tab === "steps" ? "run-tab" : "run-scroll"}
        role="tabpanel"
        aria-label={t[tab]}
        tabIndex={0}
      >
        {views[tab]}
      </div>
    </>
  );
}

function Data({ detail: { step }, stream }: { detail: StepDetail; stream: string }) {
  const t = useT();
  const last = step.attempts.at(-1);
  const error = step.error ?? (step.status === "retrying" ? last?.error : null);
  return (
    <>
      {error && (
        <Section title={t.error}>
          <pre className="well tone-danger">{error}</pre>
          <Traceback text={last?.traceback ?? ""} />
        </Section>
      )}
      {step.waits.length > 0 && (
        <Section title={t.waits}>
          {step.waits.map((pause, index) => (
            <Pause key={index} pause={pause} isOpen={step.status === "waiting"} />
          ))}
        </Section>
      )}
      <Section title={t.input}>
        {!step.input_known && <p className="muted">{t.inputAsWritten}</p>}
        <Json value={step.input} />
      </Section>
      {stream && stream !== step.output && (
        <Section title={t.streamed}>
          <p className="well said">{stream}</p>
        </Section>
      )}
      {step.status === "succeeded" && (
        <Section title={t.output}>
          <Json value={step.output} />
        </Section>
      )}
    </>
  );
}

function Pause({ pause, isOpen }: { pause: Schemas["Pause"]; isOpen: boolean }) {
  const t = useT();
  const { ask, signal, until, ended_at, question_id, by } = pause;
  const waited = duration(ended_at && ended_at - pause.since);
  return (
    <div className="well stack">
      <p className="said">
        {ask ?? (signal ? t.awaitsSignal(signal) : t.wakes(dateTime(until ?? pause.since)))}
      </p>
      {ended_at !== null && <p className="muted">{by ? t.heard(by, waited) : t.waited(waited)}</p>}
      {isOpen && ended_at === null && question_id && (
        <Link to={links.question(question_id)}>{t.seeQuestion}</Link>
      )}
    </div>
  );
}

function Context({ detail: { step, changes, context } }: { detail: StepDetail }) {
  const t = useT();
  return (
    <>
      {!step.nests && (
        <Section title={t.changes}>
          {!changes.length && <p className="muted">{t.noChanges}</p>}
          {changes.map(({ key, how, before, after }) => (
            <div key={key} className="change">
              <div className="row">
                <code>{key}</code>
                <Badge>{t.how[how]}</Badge>
              </div>
              {(how === "changed" || how === "removed") && <Side sign="−" value={before} />}
              {how !== "removed" && <Side sign="+" value={after} />}
            </div>
          ))}
        </Section>
      )}
      <Section title={t.contextSeen}>
        <Json value={context} depth={1} />
      </Section>
    </>
  );
}

function Side({ sign, value }: { sign: "+" | "−"; value: unknown }) {
  return (
    <div className={`side tone-${sign === "+" ? "ok" : "danger"}`}>
      <code>{sign}</code>
      <Json value={value} />
    </div>
  );
}

function Attempts({ step }: { step: Step }) {
  const t = useT();
  if (!step.attempts.length) return <p className="muted">{t.noAttempts}</p>;
  return step.attempts.map((attempt, index) => (
    <Section key={index} title={t.attempt(index + 1)}>
      <div className="row">
        {attempt.error !== null && <Badge tone="danger">{attempt.error_type}</Badge>}
        {attempt.cut_off && <Badge tone="warn">{t.cutOff}</Badge>}
        {attempt.voided && <Badge>{t.voided}</Badge>}
        {attempt.error === null && !attempt.cut_off && attempt === step.attempts.at(-1) && (
          <StepStanding status={step.status} />
        )}
        <span className="muted">
          {dateTime(attempt.started_at)} · {duration(timeOf(attempt))}
        </span>
      </div>
      {attempt.error && <pre className="well tone-danger">{attempt.error}</pre>}
      <Traceback text={attempt.traceback} />
    </Section>
  ));
}

function Logs({ lines }: { lines: Note[] }) {
  const t = useT();
  if (!lines.length) return <p className="muted">{t.noLogs}</p>;
  const clock = new Intl.DateTimeFormat(locale(), { timeStyle: "medium", hour12: false });
  return (
    <div className="logs" role="log">
      {lines.length > MOST_LINES && <p className="muted">{t.lastLines(MOST_LINES)}</p>}
      {lines.slice(-MOST_LINES).map(({ number, at, level, data }) => (
        <pre key={`${number} ${at}`} className={level ?? undefined}>
          <span className="muted">
            {clock.format(at * 1000)} {level}{" "}
          </span>
          {String(data)}
        </pre>
      ))}
    </div>
  );
}

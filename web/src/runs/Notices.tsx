/** Why a run stands still, and the way on. */
import { useState, type ReactNode } from "react";
import { Link } from "react-router";
import { api } from "../api/client";
import { useMay } from "../api/session";
import { links } from "../app/links";
import { dateTime } from "../i18n/format";
import { Button, Failure, Notice, type Tone } from "../ui";
import { Signal } from "./Actions";
import { useLive } from "./live";
import { isFinished, type Run } from "./model";
import { usePlace } from "./place";
import { useT } from "./strings";

const QUESTIONS_SHOWN = 2;

export function Notices({ run }: { run: Run }) {
  const t = useT();
  const place = usePlace();
  const isAdmin = useMay("admin");
  if (run.progress < 1) return null;
  const isOpen = !isFinished(run.status);
  const waiting = Object.values(run.nodes).some((steps) => steps.waiting);
  const errors = (
    <Link className="button small" to={place.toTab("result")}>
      {t.seeErrors(run.error_count)}
    </Link>
  );
  return (
    <div className="run-notices">
      {run.incomplete && <Line tone="warn" text={t.incomplete(run.incomplete)} />}
      {run.status === "interrupted" && <Line tone="warn" text={t.interruptedHint} />}
      {run.refusal ? (
        <Line tone="warn" text={t.overBudget(run.refusal.cause) + (isAdmin ? "" : t.askAdmin)} />
      ) : (
        run.errors[0] && (
          <Line tone={run.status === "failed" ? "danger" : "warn"} text={run.errors[0]}>
            {errors}
          </Line>
        )
      )}
      {isOpen && waiting && <Questions />}
      {isOpen && run.signals.map((name) => <Awaited key={name} name={name} />)}
      {run.status === "waiting" && run.wake_at && (
        <Line tone="info" text={t.wakes(dateTime(run.wake_at))} />
      )}
    </div>
  );
}

function Line({ tone, text, children }: { tone: Tone; text: string; children?: ReactNode }) {
  return (
    <Notice tone={tone}>
      <div className="row">
        <span className="grow clamped" title={text}>
          {text}
        </span>
        {children}
      </div>
    </Notice>
  );
}

function Questions() {
  const t = useT();
  const mayAnswer = useMay("review");
  const { data, error } = useLive(["questions"], (run, signal) =>
    api.get("/api/questions", { query: { ...run, limit: QUESTIONS_SHOWN }, signal }),
  );
  return (
    <>
      <Failure error={error} />
      {data?.items.map(({ id, ask, row }, index) => (
        <Line key={id} tone="warn" text={row ? `${t.rowTitle(row)}: ${ask}` : ask}>
          {data.next !== null && index === data.items.length - 1 && (
            <Link className="button small" to={links.inbox}>
              {t.moreQuestions}
            </Link>
          )}
          <Link className="button small" to={links.question(id)}>
            {mayAnswer ? t.answer : t.seeQuestion}
          </Link>
        </Line>
      ))}
    </>
  );
}

function Awaited({ name }: { name: string }) {
  const t = useT();
  const mayRun = useMay("run");
  const [isOpen, setOpen] = useState(false);
  return (
    <Line tone="warn" text={t.awaitsSignal(name)}>
      {mayRun && (
        <Button small onClick={() => setOpen(true)}>
          {t.sendSignal}
        </Button>
      )}
      {isOpen && <Signal name={name} onClose={() => setOpen(false)} />}
    </Line>
  );
}

/** Small pieces that several views of a run share. */
import { ArrowLeft, X } from "lucide-react";
import { createContext, use, type ReactNode } from "react";
import { Link, useNavigate } from "react-router";
import type { Schemas } from "../api/client";
import { count, duration } from "../i18n/format";
import { Button, Status, useNow, useStatusWords, type StatusName } from "../ui";
import { amount, type RunLine } from "./model";
import { usePlace } from "./place";
import { useT } from "./strings";

/** Whether a budget or a limit has stopped the run in view. */
export const IsHalted = createContext(false);

/** A step that holds others is still open in a halted run, but nothing runs. */
export function StepStanding({ status, iconOnly }: Parameters<typeof Status>[0]) {
  const isStopped = use(IsHalted) && status === "running";
  return <Status status={isStopped ? "stopped" : status} iconOnly={iconOnly} />;
}

/** From its start to its end, or to now if it can still go on. */
export function Age({ run }: { run: RunLine }) {
  const now = useNow();
  const end = run.status === "running" || run.status === "waiting" ? now : run.updated_at;
  return duration(end - run.created_at);
}

export function Fact({ name, children }: { name: string; children: ReactNode }) {
  return (
    <div>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

export function SpentFacts({ spent }: { spent: Schemas["Spending"] }) {
  const t = useT();
  if (!spent.calls) return null;
  return (
    <>
      <Fact name={t.tokens}>
        {count(spent.tokens)}{" "}
        <span className="muted">{t.inAndOut(spent.input_tokens, spent.output_tokens)}</span>
      </Fact>
      {spent.unpriced < spent.calls && (
        <Fact name={t.cost}>
          {amount(spent.cost)}{" "}
          {spent.unpriced > 0 && <span className="muted">{t.unpriced(spent.unpriced)}</span>}
        </Fact>
      )}
    </>
  );
}

export function Section({ title, children }: { title: string; children: ReactNode }) {
  return (
    <section className="run-section" aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

export function Traceback({ text }: { text: string }) {
  const t = useT();
  return (
    text && (
      <details>
        <summary className="muted">{t.traceback}</summary>
        <pre className="well">{text}</pre>
      </details>
    )
  );
}

interface FilterProps<Name> {
  statuses: readonly Name[];
  chosen: readonly Name[];
  counts?: Record<string, number>;
  /** With nothing, all are to be shown. */
  onPress: (status: Name | null) => void;
}

export function StatusFilter<Name extends StatusName>(props: FilterProps<Name>) {
  const { statuses, chosen, counts, onPress } = props;
  const t = useT();
  const words = useStatusWords();
  const shown = statuses.filter((it) => !counts || counts[it] || chosen.includes(it));
  return (
    <div className="status-filter" role="group" aria-label={t.status}>
      <Button variant="ghost" small aria-pressed={!chosen.length} onClick={() => onPress(null)}>
        {t.all}
      </Button>
      {shown.map((status) => (
        <Button
          key={status}
          variant="ghost"
          small
          aria-pressed={chosen.includes(status)}
          onClick={() => onPress(status)}
        >
          <span aria-hidden>
            <Status status={status} iconOnly />
          </span>
          {words[status]}
          {counts && <span className="number"> {count(counts[status] ?? 0)}</span>}
        </Button>
      ))}
    </div>
  );
}

interface PanelProps {
  title: string;
  beside?: ReactNode;
  /** Whether a list of steps is behind it. */
  back?: boolean;
  children: ReactNode;
}

export function Panel({ title, beside, back, children }: PanelProps) {
  const t = useT();
  const place = usePlace();
  const navigate = useNavigate();
  return (
    <aside className="run-panel" aria-label={title}>
      <header className="row">
        {back && (
          <Link className="button ghost square" to={place.toList} aria-label={t.back}>
            <ArrowLeft />
          </Link>
        )}
        <h2 className="truncate mono" title={title}>
          {title}
        </h2>
        {beside}
        <span className="grow" />
        <Button variant="ghost" icon={X} label={t.close} onClick={() => navigate(place.toClosed)} />
      </header>
      {children}
    </aside>
  );
}

import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { links } from "../app/links";
import { useCounts } from "../app/pulse";
import { count, duration, percent } from "../i18n/format";
import { useT } from "./strings";

export function Figures({ health }: { health: Schemas["Health"] }) {
  const t = useT();
  const questions = useCounts().data?.questions;
  const { success_rate: rate, duration: times, statuses } = health;
  const having = (status: string) => count(statuses[status] ?? 0);
  const resting = [
    t.waiting(having("waiting")),
    statuses.interrupted && t.interrupted(having("interrupted")),
  ];
  return (
    <div className="overview-figures">
      <Figure
        name={t.inFlight}
        value={having("running")}
        to={links.runsOf({ status: "running" })}
        detail={resting.filter(Boolean).join(" · ")}
      />
      <Figure
        name={t.successRate}
        value={rate === null ? "–" : percent(rate)}
        to={statuses.failed ? links.runsOf({ status: "failed" }) : links.runs}
        detail={rate === null ? t.noneEnded : t.outcomes(having("succeeded"), having("failed"))}
      />
      <Figure
        name={t.median}
        value={duration(times?.p50)}
        to={links.runs}
        detail={times ? `p90 ${duration(times.p90)} · p99 ${duration(times.p99)}` : t.noneEnded}
      />
      <Figure
        name={t.questions}
        value={questions === undefined ? "–" : count(questions)}
        to={links.inbox}
        detail={questions === 0 ? t.noQuestions : t.toInbox}
      />
    </div>
  );
}

function Figure(props: { name: string; value: string; detail: string; to: string }) {
  return (
    <Link className="card" to={props.to}>
      <span className="muted">{props.name}</span>
      <strong>{props.value}</strong>
      <small className="muted">{props.detail}</small>
    </Link>
  );
}

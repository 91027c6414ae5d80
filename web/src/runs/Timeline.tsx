import { CircleDashed, Zap } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { api, type Schemas } from "../api/client";
import { duration } from "../i18n/format";
import { Button, Empty, Loaded, useStatusWords, type StatusName } from "../ui";
import { Grid, type GridColumn } from "./Grid";
import { useLive } from "./live";
import { StepStanding } from "./parts";
import { usePlace } from "./place";
import { useT } from "./strings";

type Profile = Schemas["Profile"];
type Timing = Schemas["StepTiming"];
type State = Schemas["Phase"]["state"];

const STATES: State[] = ["running", "queued", "retrying", "waiting", "interrupted"];
const TICKS = [0, 1, 2, 3];
const UNITS = [86400, 3600, 60];
const ROUND = [1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10];

/** The least round time that is as long. */
function roundedUp(seconds: number) {
  const unit = UNITS.find((it) => it <= seconds) ?? 1;
  const scale = unit * 10 ** Math.floor(Math.log10(seconds / unit));
  return scale * (ROUND.find((it) => it * scale >= seconds) ?? 10);
}

export function Timeline() {
  const t = useT();
  const profile = useLive(["profile"], (path, signal) =>
    api.get("/api/runs/{run_id}/profile", { path, signal }),
  );
  return (
    <Loaded query={profile}>
      {(it) =>
        it.steps.length ? <Chart profile={it} /> : <Empty icon={CircleDashed} title={t.noSteps} />
      }
    </Loaded>
  );
}

function Chart({ profile }: { profile: Profile }) {
  const t = useT();
  const place = usePlace();
  const words = { ...useStatusWords(), queued: t.queued };
  const [onlyCritical, setOnlyCritical] = useState(false);
  const steps = profile.steps.filter((step) => step.critical || !onlyCritical);
  const tick = roundedUp((profile.duration || 1) / TICKS.length);
  const share = (seconds: number) => `${(100 * seconds) / (tick * TICKS.length)}%`;

  const name = ({ step, status, critical }: Timing) => (
    <span className="row">
      <StepStanding status={status as StatusName} iconOnly />
      <Link className="mono truncate" to={place.toStep(step)} title={step}>
        {step}
      </Link>
      {critical && <Zap className="critical-mark" role="img" aria-label={t.criticalPath} />}
    </span>
  );
  const axis = (
    <div className="axis">
      {TICKS.map((at) => (
        <span key={at}>{at ? duration(at * tick) : 0}</span>
      ))}
    </div>
  );
  const bars = ({ phases, critical }: Timing) => (
    <div className={critical ? "track critical" : "track"}>
      {phases.map(({ state, start, end }, index) => (
        <span
          key={index}
          className={`bar ${state}`}
          title={`${words[state]} · ${duration(end - start)}`}
          style={{ left: share(start), width: share(end - start) }}
        />
      ))}
    </div>
  );
  const total = ({ phases }: Timing) => phases.reduce((sum, it) => sum + it.end - it.start, 0);
  const columns: GridColumn<Timing>[] = [
    { title: t.step, width: 240, cell: name },
    { title: axis, cell: bars },
    { title: t.duration, width: 100, numeric: true, cell: (step) => duration(total(step)) },
  ];
  return (
    <>
      <div className="run-tools">
        <Button
          small
          icon={Zap}
          title={t.criticalHint}
          aria-pressed={onlyCritical}
          onClick={() => setOnlyCritical(!onlyCritical)}
        >
          {t.criticalPath}
        </Button>
        {STATES.filter((state) => profile.time[state]).map((state) => (
          <span key={state} className="legend critical">
            <span className={`bar ${state}`} />
            {words[state]} <span className="muted">{duration(profile.time[state])}</span>
          </span>
        ))}
        <span className="grow" />
        {profile.step_count > profile.steps.length && (
          <span className="muted">{t.longestOf(profile.steps.length, profile.step_count)}</span>
        )}
      </div>
      <Grid
        label={t.timeline}
        columns={columns}
        count={steps.length}
        rowAt={(index) => steps[index]}
        rowKey={({ step }) => step}
        isChosen={({ step }) => step === place.path}
      />
    </>
  );
}

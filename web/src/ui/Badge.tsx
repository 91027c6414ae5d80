import {
  Ban,
  CircleCheck,
  CircleDashed,
  CirclePause,
  CircleSlash,
  CircleStop,
  CircleX,
  Clock,
  Contrast,
  LoaderCircle,
  RotateCw,
  Wallet,
} from "lucide-react";
import type { ReactNode } from "react";
import { useStatusWords } from "./strings";

export type Tone = "neutral" | "accent" | "ok" | "warn" | "danger" | "info";

const LOOKS = {
  running: ["info", LoaderCircle],
  retrying: ["warn", RotateCw],
  waiting: ["warn", Clock],
  interrupted: ["warn", CirclePause],
  partial: ["warn", Contrast],
  overBudget: ["warn", Wallet],
  succeeded: ["ok", CircleCheck],
  failed: ["danger", CircleX],
  cancelled: ["neutral", Ban],
  stopped: ["neutral", CircleStop],
  passed: ["neutral", CircleSlash],
  ready: ["neutral", CircleDashed],
  pending: ["neutral", CircleDashed],
} as const;

/** Of a run, a step or a row. */
export type StatusName = keyof typeof LOOKS;

export const statusTone = (status: StatusName): Tone => LOOKS[status][0];

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge tone-${tone}`}>{children}</span>;
}

export function Status({ status, iconOnly }: { status: StatusName; iconOnly?: boolean }) {
  const word = useStatusWords()[status];
  const [tone, Icon] = LOOKS[status];
  const icon = <Icon className={status === "running" ? "spin" : undefined} />;
  if (!iconOnly)
    return (
      <Badge tone={tone}>
        {icon}
        {word}
      </Badge>
    );
  return (
    <span className={`status-icon tone-${tone}`} role="img" aria-label={word} title={word}>
      {icon}
    </span>
  );
}

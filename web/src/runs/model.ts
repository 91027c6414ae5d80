import type { Schemas } from "../api/client";

export type Run = Schemas["RunState"];
export type RunLine = Schemas["RunLine"];
export type RunStatus = RunLine["status"];
export type StepLine = Schemas["StepLine"];
export type Step = Schemas["StepReport"];
export type StepDetail = Schemas["StepDetail"];
export type Note = Schemas["Note"];

export const isFinished = (status: RunStatus) =>
  status === "succeeded" || status === "failed" || status === "cancelled";

/** Whether the step at `path` is the one at `outer`, or is nested in it. */
export const isWithin = (path: string, outer: string) =>
  path === outer || path.startsWith(`${outer}/`) || path.startsWith(`${outer}[`);

export function timeOf(step: Pick<StepLine, "started_at" | "ended_at">): number | null {
  return step.started_at === null || step.ended_at === null
    ? null
    : step.ended_at - step.started_at;
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** In the currency of the models' prices, which is not known. */
export const amount = (cost: number) => String(+(cost < 1 ? cost.toPrecision(3) : cost.toFixed(2)));

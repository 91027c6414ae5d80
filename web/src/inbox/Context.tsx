/** What a person needs to decide: the values that the asking step sees. */
import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, type Schemas } from "../api/client";
import { Card, Json, Loaded, textOf } from "../ui";
import type { Question, Values } from "./questions";
import { useT } from "./strings";

export interface ToolCall {
  name: string;
  arguments: Values;
}
interface Message {
  role: string;
  content?: unknown;
}

const SETTLE_MS = 150;
const LAST_MESSAGES = 20;
const LONGEST_PLAIN_TEXT = 2000;

/** Each reading replays the run's journal, so a question that is only passed over gets none. */
export function useStep({ run_id, step }: Question, isClosed: boolean) {
  const [isSettled, setSettled] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(true), SETTLE_MS);
    return () => clearTimeout(timer);
  }, []);
  return useQuery({
    // Once it has closed, the step tells who answered.
    queryKey: ["asking", run_id, step, isClosed],
    queryFn: ({ signal }) =>
      api.get("/api/runs/{run_id}/step", { path: { run_id }, query: { path: step }, signal }),
    placeholderData: (before) => before,
    enabled: isSettled,
    staleTime: Infinity,
  });
}

const contextOf = (detail?: Schemas["StepDetail"]) => (detail?.context ?? {}) as Values;

export const callOf = (detail?: Schemas["StepDetail"]) =>
  contextOf(detail)._agent_call as ToolCall | undefined;

export function Context({ step }: { step: ReturnType<typeof useStep> }) {
  const t = useT();
  const { _agent_messages: said, ...context } = contextOf(step.data);
  const messages = (Array.isArray(said) ? (said as Message[]) : []).filter((it) => it.content);
  // Inside an agent, `index` only numbers the calls of one turn.
  const isInternal = (key: string) => key.startsWith("_agent_") || (!!said && key === "index");
  const values = Object.entries(context).filter(([key]) => !isInternal(key));
  const spoken = messages
    .slice(-LAST_MESSAGES)
    .map((it): Entry => [t.speakers[it.role] ?? it.role, it.content]);
  return (
    <>
      {spoken.length > 0 && (
        <Card title={t.conversation}>
          <Entries entries={spoken} />
        </Card>
      )}
      <Card title={t.context}>
        <Loaded query={step}>
          {() =>
            values.length ? (
              <Entries entries={values} />
            ) : (
              <p className="inbox-none muted">{t.noContext}</p>
            )
          }
        </Loaded>
      </Card>
    </>
  );
}

type Entry = [name: string, value: unknown];

export function Entries({ entries }: { entries: Entry[] }) {
  const isPlain = (value: unknown) =>
    typeof value !== "object" && textOf(value).length <= LONGEST_PLAIN_TEXT;
  return (
    <dl className="inbox-entries">
      {entries.map(([name, value], index) => (
        <div key={index}>
          <dt>{name}</dt>
          <dd>{isPlain(value) ? textOf(value) : <Json value={value} />}</dd>
        </div>
      ))}
    </dl>
  );
}

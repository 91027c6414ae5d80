/** An agent's messages, with each call beside its approval and its result. */
import { Bot, Settings2, User, Wrench } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { api } from "../api/client";
import { dataIn } from "../api/exact";
import { links } from "../app/links";
import { duration } from "../i18n/format";
import { Badge, Json, Status } from "../ui";
import { streamOf, useNotes, useStep } from "./detail";
import { useLive } from "./live";
import { isRecord, isWithin, timeOf, type Step, type StepDetail, type StepLine } from "./model";
import { usePlace } from "./place";
import { useT } from "./strings";

interface Call {
  id: string;
  function: { name: string; arguments: string };
}
interface Message {
  role: string;
  content?: unknown;
  tool_calls?: Call[] | null;
}

const ICONS = { system: Settings2, user: User, assistant: Bot };
const PLUMBING = /\/(route|approval|review|failed)(#\d+)?$/;

export function Conversation({ agent }: { agent: Step }) {
  const t = useT();
  const messages = agent.messages as unknown as Message[];
  const steps = useLive(
    ["inside", agent.path],
    (path, signal) => {
      const query = { inside: agent.path, limit: 1000 };
      return api.get("/api/runs/{run_id}/steps", { path, query, signal });
    },
    { concerns: (path) => isWithin(path, agent.path) },
  ).data?.items;
  // The messages of earlier runs come first, and have no steps in this one.
  const opening = useStep(`${agent.path}/begin`).data?.step.output;
  const first = isRecord(opening) ? (opening._agent_messages as unknown[]).length : Infinity;
  const thinking = steps?.find(
    (it) => it.node === `${agent.node}/model` && it.status === "running",
  );

  let turn = 0;
  const said = messages.map(({ role, content, tool_calls }, at) => {
    if (role === "tool") return null;
    if (role === "assistant" && at >= first) turn += 1;
    return (
      <Said key={at} role={role} content={content}>
        {tool_calls?.map((call, index) => {
          const answer = messages[at + 1 + index];
          const path = `${agent.path}/tools#${turn}[${index}]`;
          const result = answer?.role === "tool" ? answer.content : undefined;
          const own = steps?.filter((it) => it.path.slice(0, it.path.lastIndexOf("/")) === path);
          return <ToolCall key={index} call={call} result={result} steps={own ?? []} />;
        })}
      </Said>
    );
  });
  return (
    <>
      {!messages.length && <p className="muted">{t.nothingSaid}</p>}
      {said}
      {thinking && <Thinking key={thinking.path} path={thinking.path} />}
      {agent.error && <pre className="well tone-danger">{agent.error}</pre>}
    </>
  );
}

function Said(props: { role: string; content?: unknown; children?: ReactNode }) {
  const { role, content, children } = props;
  const t = useT();
  const speaker = role === "user" || role === "assistant" ? role : "system";
  const Icon = ICONS[speaker];
  return (
    <article className={`message ${speaker}`} aria-label={t.speakers[speaker]}>
      <Icon />
      <div className="grow">
        <h3>{t.speakers[speaker]}</h3>
        {!!content && <Content value={content} />}
        {children}
      </div>
    </article>
  );
}

function Content({ value }: { value: unknown }) {
  return typeof value === "string" ? <p className="said">{value}</p> : <Json value={value} />;
}

function ToolCall({ call, result, steps }: { call: Call; result: unknown; steps: StepLine[] }) {
  const t = useT();
  const place = usePlace();
  const work = steps.find((it) => !PLUMBING.test(it.path));
  const approvals = steps.filter((it) => /\/approval(#\d+)?$/.test(it.path));
  return (
    <div className="call" role="group" aria-label={call.function.name}>
      <div className="row">
        <Wrench />
        <code className="grow truncate">
          {work ? (
            <Link to={place.toStep(work.path)}>{call.function.name}</Link>
          ) : (
            call.function.name
          )}
        </code>
        {work?.ended_at && <span className="muted">{duration(timeOf(work))}</span>}
        {work && <Status status={work.status} />}
      </div>
      <Content value={dataIn(call.function.arguments)} />
      {approvals.map(({ path }) => (
        <Approval key={path} path={path} />
      ))}
      {result !== undefined && (
        <div>
          <small className="muted">{t.result}</small>
          <Content value={typeof result === "string" ? dataIn(result) : result} />
        </div>
      )}
    </div>
  );
}

function Approval({ path }: { path: string }) {
  const t = useT();
  const step = useStep(path).data?.step;
  const pause = step?.waits.at(-1);
  if (!step || !pause) return null;
  if (!isRecord(step.output)) {
    const isOpen = step.status === "waiting";
    return (
      <div className="row">
        <Badge tone={isOpen ? "warn" : "neutral"}>{isOpen ? t.needsApproval : t.unanswered}</Badge>
        {isOpen && <Link to={links.question(pause.question_id!)}>{t.seeQuestion}</Link>}
      </div>
    );
  }
  const { approved, reason, arguments: edits } = step.output;
  const verdict = pause.by ? (approved ? t.approvedBy : t.deniedBy)(pause.by) : t.unanswered;
  return (
    <div>
      <Badge tone={approved ? "ok" : "danger"}>{verdict}</Badge> {reason ? String(reason) : ""}
      {!!edits && <Json value={{ [t.edited]: edits }} />}
    </div>
  );
}

function Thinking({ path }: { path: string }) {
  const { data } = useStep(path);
  return <Said role="assistant">{data ? <Streamed detail={data} /> : <p>…</p>}</Said>;
}

function Streamed({ detail }: { detail: StepDetail }) {
  return <p className="said">{streamOf(useNotes(detail))}…</p>;
}

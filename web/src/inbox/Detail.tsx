import { useMutation, useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { api, isRefused } from "../api/client";
import { useMay } from "../api/session";
import { links } from "../app/links";
import { Badge, Button, Failure, Loaded, Notice, textOf, Time, toast } from "../ui";
import { AnswerForm } from "./AnswerForm";
import { callOf, Context, useStep } from "./Context";
import { isApproval, nodeOf, type Question, type Values } from "./questions";
import { useT } from "./strings";

const STILL_OPEN_MS = 2000;

interface Props {
  id: string;
  /** As the list has it. A link may lead to one that the list has not loaded. */
  listed?: Question;
  onDone: () => void;
}

export function Detail({ id, listed, onDone }: Props) {
  const query = useQuery({
    queryKey: ["question", id],
    queryFn: ({ signal }) =>
      api.get("/api/questions/{question_id}", { path: { question_id: id }, signal }),
    initialData: listed,
    staleTime: STILL_OPEN_MS,
    refetchInterval: ({ state }) => !isRefused(state.error, 404) && STILL_OPEN_MS,
    gcTime: 0,
  });
  const isGone = isRefused(query.error, 404);
  return (
    <section className="inbox-pane" aria-label={useT().question} tabIndex={0}>
      {isGone && !query.data ? (
        <Closed onDone={onDone} />
      ) : (
        <Loaded query={query}>
          {(question) => <Asked question={question} isGone={isGone} onDone={onDone} />}
        </Loaded>
      )}
    </section>
  );
}

function Asked({
  question,
  isGone,
  onDone,
}: {
  question: Question;
  isGone: boolean;
  onDone: () => void;
}) {
  const t = useT();
  const mayAnswer = useMay("review");
  const answer = useMutation({
    mutationFn: (values: Values) =>
      api.post("/api/questions/{question_id}/answer", {
        path: { question_id: question.id },
        body: { values, text: true },
      }),
    onSuccess() {
      toast(t.sent);
      onDone();
    },
  });
  const cameSecond = isRefused(answer.error, 409);
  const isClosed = cameSecond || (isGone && !answer.isPending && !answer.isSuccess);
  const step = useStep(question, isClosed);
  const by = step.data?.step.waits.at(-1)?.by;
  return (
    <>
      <Heading question={question} />
      {isClosed && <Closed by={by} cameSecond={cameSecond} onDone={onDone} />}
      {!mayAnswer && <Notice>{t.viewOnly}</Notice>}
      <AnswerForm
        question={question}
        call={isApproval(question) ? callOf(step.data) : undefined}
        hasKeys
        disabled={isClosed || !mayAnswer}
        busy={answer.isPending || answer.isSuccess}
        onAnswer={answer.mutate}
      />
      {!isClosed && <Failure error={answer.error} />}
      <Context step={step} />
    </>
  );
}

function Heading({ question }: { question: Question }) {
  const t = useT();
  const { row, key, expires_at } = question;
  return (
    <header className="stack">
      <div className="inbox-about muted">
        <Badge>
          {question.pipeline} · {nodeOf(question)}
        </Badge>
        {isApproval(question) && <Badge tone="accent">{t.approval}</Badge>}
        {row && (
          <span>
            {t.row(row)}
            {key != null && ` · ${t.key} ${textOf(key)}`}
          </span>
        )}
        <span>
          {t.asked} <Time at={question.asked_at} />
        </span>
        {expires_at && (
          <Badge tone="warn">
            {t.expires} <Time at={expires_at} />
          </Badge>
        )}
        <span className="grow" />
        <Link to={links.step(question.run_id, question.step)}>{t.seeStep}</Link>
      </div>
      <h2 className="inbox-ask">{question.ask}</h2>
    </header>
  );
}

function Closed(props: { by?: string | null; cameSecond?: boolean; onDone: () => void }) {
  const t = useT();
  return (
    <Notice tone="warn">
      <div className="row">
        <span className="grow">
          {props.by ? t.answeredBy(props.by) : t.closed} {props.cameSecond && t.tooLate}
        </span>
        <Button small onClick={props.onDone}>
          {t.next}
        </Button>
      </div>
    </Notice>
  );
}

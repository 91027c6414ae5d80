import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api } from "../api/client";
import { count } from "../i18n/format";
import { Badge, Button, Card, Dialog, Failure, toast } from "../ui";
import { AnswerForm } from "./AnswerForm";
import { Entries } from "./Context";
import { nodeOf, type Question, type Values } from "./questions";
import { useT } from "./strings";

const PER_REQUEST = 500;
const MOST_GROUPS = 10;
const EXAMPLES = 4;

interface Props {
  questions: Question[];
  /** With those that are no longer open. */
  onDone: (ids: string[]) => void;
}

export function Bulk({ questions, onDone }: Props) {
  const t = useT();
  const groups = [
    ...Map.groupBy(questions, (it) => JSON.stringify([it.pipeline, nodeOf(it), it.form])),
  ];
  const title = t.bulk(t.counted(count(questions.length)));
  return (
    <section className="inbox-pane" aria-label={title}>
      <header>
        <h2 className="inbox-ask">{title}</h2>
        <p className="muted">{t.bulkHint}</p>
      </header>
      {groups.slice(0, MOST_GROUPS).map(([key, group]) => (
        <Group key={key} questions={group} onDone={onDone} />
      ))}
      {groups.length > MOST_GROUPS && (
        <p className="muted">{t.moreGroups(count(groups.length - MOST_GROUPS))}</p>
      )}
    </section>
  );
}

function Group({ questions, onDone }: Props) {
  const t = useT();
  const [values, setValues] = useState<Values>();
  const first = questions[0]!;
  return (
    <Card
      title={`${first.pipeline} · ${nodeOf(first)}`}
      aside={<Badge>{t.counted(count(questions.length))}</Badge>}
    >
      <ul className="inbox-examples">
        {questions.slice(0, EXAMPLES).map(({ id, ask }) => (
          <li key={id} className="truncate">
            {ask}
          </li>
        ))}
        {questions.length > EXAMPLES && (
          <li className="muted">{t.andMore(count(questions.length - EXAMPLES))}</li>
        )}
      </ul>
      <AnswerForm question={first} onAnswer={setValues} />
      {values && (
        <Confirm
          questions={questions}
          values={values}
          onDone={onDone}
          onClose={() => setValues(undefined)}
        />
      )}
    </Card>
  );
}

function Confirm({
  questions,
  values,
  onDone,
  onClose,
}: Props & { values: Values; onClose: () => void }) {
  const t = useT();
  const [sent, setSent] = useState(0);
  const counted = (n: number) => t.counted(count(n));

  async function sendAll() {
    const closed: string[] = [];
    let late = 0;
    try {
      for (let start = 0; start < questions.length; start += PER_REQUEST) {
        const part = questions.slice(start, start + PER_REQUEST);
        const answers = Object.fromEntries(part.map(({ id }) => [id, values]));
        const { answered, skipped } = await api.post("/api/answers", {
          body: { answers, text: true },
        });
        closed.push(...answered, ...skipped);
        late += skipped.length;
        setSent(closed.length);
      }
    } finally {
      // After a failure, only the rest stay selected.
      onDone(closed);
      setSent(0);
    }
    const words = [t.bulkSent(counted(closed.length - late)), late ? t.skipped(counted(late)) : ""];
    toast(words.join(" "), late ? "warn" : "ok");
  }
  const { mutate, isPending, error } = useMutation({ mutationFn: sendAll });

  const entries = Object.entries(values).map(([name, value]): [string, unknown] => [
    name,
    value === true ? t.yes : value === false ? t.no : value,
  ]);
  const footer = (
    <>
      {isPending && (
        <progress className="grow" aria-label={t.send} max={questions.length} value={sent} />
      )}
      <Button disabled={isPending} onClick={onClose}>
        {t.cancel}
      </Button>
      <Button variant="primary" busy={isPending} onClick={() => mutate()}>
        {t.send}
      </Button>
    </>
  );
  return (
    <Dialog title={t.confirm(counted(questions.length))} footer={footer} onClose={onClose}>
      {entries.length ? <Entries entries={entries} /> : <p>{t.defaults}</p>}
      <p className="muted">{t.final}</p>
      <Failure error={error} />
    </Dialog>
  );
}

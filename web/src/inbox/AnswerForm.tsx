import { useRef, useState, type KeyboardEvent } from "react";
import { Button, changesOf, Edited, textOf, TypedFields, valuesOf, type Draft } from "../ui";
import type { ToolCall } from "./Context";
import { useKeys } from "./keys";
import { isApproval, type Question, type Values } from "./questions";
import { useT } from "./strings";

const MOST_BUTTONS = 6;

/** A button that sends the form, with these values added. */
interface Verdict {
  word: string;
  key?: string;
  values: Values;
  isMain?: boolean;
}

/** The only field that must be answered, if it is quicker to press than to fill in. */
function decidingField({ form }: Question) {
  const [field, ...others] = form.filter((each) => each.required);
  const few = field?.choices ? field.choices.length <= MOST_BUTTONS : field?.type === "bool";
  return few && !others.length ? field : undefined;
}

function useVerdicts(question: Question, isEdited: boolean): Verdict[] {
  const t = useT();
  const field = decidingField(question);
  if (!field) return [{ word: t.send, values: {}, isMain: true }];
  const as = (value: unknown) => ({ [field.name]: value });
  if (field.choices) {
    return field.choices.map((it, at) => ({ word: textOf(it), key: `${at + 1}`, values: as(it) }));
  }
  const [yes, no] = isApproval(question)
    ? [isEdited ? t.approveEdited : t.approve, t.reject]
    : [t.yes, t.no];
  return [
    { word: yes, key: "y", values: as(true), isMain: true },
    { word: no, key: "n", values: as(false) },
  ];
}

interface Props {
  question: Question;
  /** That an agent wants to make. */
  call?: ToolCall;
  hasKeys?: boolean;
  disabled?: boolean;
  busy?: boolean;
  onAnswer: (values: Values) => void;
}

export function AnswerForm({ question, call, hasKeys, disabled, busy, onAnswer }: Props) {
  const form = useRef<HTMLFormElement>(null);
  const [draft, setDraft] = useState<Draft>({});
  const [edits, setEdits] = useState<Draft>({});
  const t = useT();
  const given = call?.arguments ?? {};
  const { changes, faults } = changesOf(given, edits);
  const isEdited = Object.keys(changes).length > 0;
  const verdicts = useVerdicts(question, isEdited);
  const deciding = decidingField(question);
  const others = question.form.filter((it) => it !== deciding);
  // An approval's form is not the user's own, so its words are the page's.
  const fields = isApproval(question)
    ? others
        .filter((it) => it.name === "reason")
        .map((it) => ({ ...it, description: t.reasonHint }))
    : others;

  function give({ values }: Verdict) {
    if (disabled || busy || !form.current!.reportValidity()) return;
    const isApproved = !!call && values.approved === true;
    if (isApproved && faults.size)
      return form.current!.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
    onAnswer({
      ...valuesOf(fields, draft),
      ...values,
      ...(isApproved && isEdited && { arguments: changes }),
    });
  }
  // Enter must not choose between verdicts.
  const submit = () => !deciding && give(verdicts[0]!);
  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Enter" && event.repeat) event.preventDefault();
    else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit();
  }
  // A key that is held down, or a double click, would go on to answer the next question.
  const keyed = verdicts.map((it) => [
    it.key,
    (event: { repeat: boolean }) => event.repeat || give(it),
  ]);
  const fill = () =>
    form.current!.querySelector<HTMLElement>("input, select, textarea, button")?.focus();
  useKeys(hasKeys ? { ...Object.fromEntries(keyed), e: fill } : {});

  return (
    <form
      ref={form}
      className="stack inbox-form"
      onKeyDown={onKeyDown}
      onSubmit={(event) => {
        event.preventDefault();
        submit();
      }}
    >
      {call && Object.keys(given).length > 0 && (
        <fieldset className="inbox-arguments">
          <legend>{t.arguments(call.name)}</legend>
          <Edited given={given} edits={edits} disabled={disabled} onChange={setEdits} />
        </fieldset>
      )}
      <TypedFields fields={fields} draft={draft} disabled={disabled} onChange={setDraft} />
      <div className="field">
        {deciding && !isApproval(question) && <span className="field-name">{deciding.name}</span>}
        <div className="inbox-verdicts">
          {verdicts.map((verdict) => (
            <Button
              key={verdict.word}
              variant={verdict.isMain ? "primary" : "plain"}
              disabled={disabled || busy}
              aria-keyshortcuts={hasKeys ? (verdict.key ?? "Control+Enter") : undefined}
              onClick={(event) => event.detail > 1 || give(verdict)}
            >
              {verdict.word}
              {hasKeys && <kbd aria-hidden>{verdict.key?.toUpperCase() ?? "Ctrl ↵"}</kbd>}
            </Button>
          ))}
        </div>
        {deciding && !isApproval(question) && deciding.description && (
          <small>{deciding.description}</small>
        )}
      </div>
    </form>
  );
}

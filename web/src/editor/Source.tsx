/** The YAML, and the list of what is wrong with it. */

import { setDiagnostics } from "@codemirror/lint";
import { EditorSelection } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { CircleAlert, CircleCheck, TriangleAlert } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { Failure } from "../ui";
import { choose } from "./code";
import type { Draft } from "./draft";
import type { Finding, useFindings } from "./findings";
import { type Node, nodeAt } from "./pipeline/nodes";
import { useT } from "./strings";

const MOST_LISTED = 100;

interface Props {
  draft: Draft;
  node?: Node;
  /** Nothing, for someone who may not ask. */
  checked?: ReturnType<typeof useFindings>;
  onSelect: (id: string) => void;
}

export function Source({ draft, node, checked, onSelect }: Props) {
  const { view } = draft;
  const holder = useRef<HTMLDivElement>(null);
  const { findings, current } = checked ?? {};
  const isRead = () => draft.now.reading.text === draft.now.text;
  useEffect(() => holder.current?.append(view.dom), [view]);

  useEffect(() => {
    if (!isRead() || draft.now.reading.error) return;
    const span = node?.span;
    const scroll =
      span && !view.hasFocus
        ? [EditorView.scrollIntoView(EditorSelection.range(span[1], span[0]), { yMargin: 100 })]
        : [];
    view.dispatch({ effects: [choose.of(span), ...scroll] });
  }, [view, node]);

  useEffect(() => {
    if (!findings || !current || !isRead()) return;
    const marks = findings.flatMap(({ severity, message, line, file }) =>
      line && !file ? [{ severity, message, ...stretch(view, line) }] : [],
    );
    view.dispatch(setDiagnostics(view.state, marks));
  }, [view, findings, current]);

  function followCursor() {
    const { outline, reading } = draft.settle();
    const found = !reading.error && nodeAt(outline, view.state.selection.main.head);
    if (found) onSelect(found.id);
  }

  function show({ id, line, file }: Finding) {
    if (id) onSelect(id);
    if (line && !file)
      view.dispatch({ selection: { anchor: stretch(view, line).from }, scrollIntoView: true });
    if (!id) view.focus();
  }

  return (
    <div className="yaml-pane">
      <div className="yaml-pane-text" ref={holder} onClick={followCursor} />
      {checked && <Findings {...checked} onShow={show} />}
    </div>
  );
}

function stretch({ state: { doc } }: EditorView, line: number) {
  const { from, to, text } = doc.line(Math.min(line, doc.lines));
  return { from: from + Math.max(0, text.search(/\S/)), to };
}

function Findings(props: ReturnType<typeof useFindings> & { onShow: (finding: Finding) => void }) {
  const t = useT();
  const { findings, current, failure, onShow } = props;
  const summary: ReactNode = findings.length
    ? t.problems(findings.length)
    : current
      ? t.noProblems
      : t.checking;
  return (
    <section className="findings" aria-label={t.check} aria-busy={!current && !failure}>
      <Failure error={failure} />
      {!failure && (
        <h2 className="row tone-ok" aria-live="polite">
          {current && !findings.length && <CircleCheck />}
          {summary}
        </h2>
      )}
      {findings.slice(0, MOST_LISTED).map((finding, index) => {
        const { severity, message, file, line } = finding;
        const Icon = severity === "error" ? CircleAlert : TriangleAlert;
        return (
          <button
            key={index}
            className={severity === "error" ? "tone-danger" : "tone-warn"}
            onClick={() => onShow(finding)}
          >
            <Icon role="img" aria-label={t[severity]} />
            <span className="grow">{message}</span>
            <span className="muted">
              {file} {line && t.line(line)}
            </span>
          </button>
        );
      })}
    </section>
  );
}

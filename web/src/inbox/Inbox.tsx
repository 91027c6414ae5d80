import { useMutation } from "@tanstack/react-query";
import { CheckCheck, SearchX } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { useLocation } from "react-router";
import { links } from "../app/links";
import { useMay } from "../api/session";
import { count } from "../i18n/format";
import { Button, Empty, Failure, Loaded, Loading, Page } from "../ui";
import { Bulk } from "./Bulk";
import { Detail } from "./Detail";
import { useKeys } from "./keys";
import { QuestionList } from "./QuestionList";
import { useQuestions, type Question } from "./questions";
import { useT } from "./strings";
import "./inbox.css";

/** The id of the question in view. A key must act on it at once, so the address only follows. */
function useCurrent() {
  const location = useLocation();
  const linked = () => new URLSearchParams(location.search).get("question") ?? undefined;
  const [current, setCurrent] = useState(linked);
  useEffect(() => setCurrent(linked), [location]);
  useEffect(() => {
    const address = `#${current ? links.question(current) : links.inbox}`;
    const timer = setTimeout(() => {
      if (window.location.hash.startsWith(`#${links.inbox}`))
        history.replaceState(history.state, "", address);
    }, 200);
    return () => clearTimeout(timer);
  }, [current]);
  return [current, setCurrent] as const;
}

export default function Inbox() {
  const t = useT();
  const mayAnswer = useMay("review");
  const searchBox = useRef<HTMLInputElement>(null);
  const [search, setSearch] = useState("");
  const [selected, setSelected] = useState<ReadonlyMap<string, Question>>(new Map());
  const [current, setCurrent] = useCurrent();
  const { query, items, total, isPartial, loadMore, loadAll, close } = useQuestions(search);
  const selectAll = useMutation({
    mutationFn: loadAll,
    onSuccess: (all) => setSelected(new Map(all.map((question) => [question.id, question]))),
  });

  // The question in view never changes by itself, or a key could answer one that was not read.
  const index = items.findIndex(({ id }) => id === current);
  const place = useRef(0);
  useEffect(() => {
    if (index >= 0) place.current = index;
    if (!current) setCurrent(items[Math.min(place.current, items.length - 1)]?.id);
  });

  function move(by: number) {
    const from = index < 0 ? place.current - Math.max(by, 0) : index;
    const to = items[Math.max(0, Math.min(items.length - 1, from + by))];
    if (to) setCurrent(to.id);
  }
  function toggle(question: Question | undefined) {
    if (!question || !mayAnswer) return;
    const changed = new Map(selected);
    if (!changed.delete(question.id)) changed.set(question.id, question);
    setSelected(changed);
  }
  function done(ids: string[]) {
    const gone = new Set(ids);
    close(ids);
    setSelected((before) => new Map([...before].filter(([id]) => !gone.has(id))));
    setCurrent((id) => (id && gone.has(id) ? undefined : id));
  }
  function find(text: string) {
    setSearch(text);
    // What a search hides must not stay selected.
    setSelected(new Map());
    setCurrent(undefined);
    place.current = 0;
  }
  useKeys({
    j: () => move(1),
    k: () => move(-1),
    x: () => toggle(items[index]),
    "/": () => searchBox.current?.focus(),
    Escape: () => setSelected(new Map()),
  });

  const list = (
    <div className="inbox-side">
      <div className="inbox-tools">
        <input
          ref={searchBox}
          type="search"
          aria-label={t.search}
          placeholder={t.search}
          value={search}
          disabled={selectAll.isPending}
          onChange={(event) => find(event.target.value)}
        />
        <div className="row">
          <span className="muted grow" role="status">
            {selected.size > 0
              ? t.selected(count(selected.size))
              : search
                ? t.matching(count(items.length) + (isPartial ? "+" : ""))
                : t.open(count(total))}
          </span>
          {selected.size > 0 && (
            <Button variant="ghost" small onClick={() => setSelected(new Map())}>
              {t.clear}
            </Button>
          )}
          {mayAnswer && (
            <Button
              small
              busy={selectAll.isPending}
              disabled={!items.length}
              onClick={() => selectAll.mutate()}
            >
              {t.selectAll}
            </Button>
          )}
        </div>
        <Failure error={selectAll.error} />
      </div>
      <QuestionList
        items={items}
        index={index}
        selected={selected}
        onOpen={setCurrent}
        onToggle={mayAnswer ? toggle : undefined}
        onNearEnd={loadMore}
      />
      <Shortcuts />
    </div>
  );

  function pane() {
    if (selected.size) return <Bulk questions={[...selected.values()]} onDone={done} />;
    if (current)
      return (
        <Detail key={current} id={current} listed={items[index]} onDone={() => done([current])} />
      );
    return isPartial || items.length ? <Loading /> : <Empty icon={SearchX} title={t.noMatch} />;
  }

  const isEmpty = !items.length && !current && !search && !isPartial;
  return (
    <Page title={t.inbox} flush>
      <Loaded query={query}>
        {() =>
          isEmpty ? (
            <Empty icon={CheckCheck} title={t.empty}>
              {t.emptyHint}
            </Empty>
          ) : (
            <div className="inbox">
              {list}
              {pane()}
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

function Shortcuts() {
  const { keys } = useT();
  return (
    <div className="inbox-keys muted">
      <span>
        <kbd>J</kbd> <kbd>K</kbd> {keys.move}
      </span>
      <span>
        <kbd>X</kbd> {keys.select}
      </span>
      <span>
        <kbd>E</kbd> {keys.fill}
      </span>
      <span>
        <kbd>/</kbd> {keys.search}
      </span>
    </div>
  );
}

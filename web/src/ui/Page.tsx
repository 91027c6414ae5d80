import { ChevronRight } from "lucide-react";
import { useEffect, useId, type ReactNode } from "react";
import { Link } from "react-router";

interface Props {
  /** Also the name of the browser's tab. */
  title: string;
  /** The list that this is one of. */
  list?: { name: string; to: string };
  /** After the title, such as a status. */
  beside?: ReactNode;
  actions?: ReactNode;
  /** The body is then a flex column with no padding, for a view that fills the window. */
  flush?: boolean;
  children: ReactNode;
}

export function Page({ title, list, beside, actions, flush, children }: Props) {
  useEffect(() => {
    document.title = `${title} · AgentSandbox`;
  }, [title]);
  return (
    <div className="page">
      <header className="page-head">
        {list && (
          <span className="row muted">
            <Link to={list.to}>{list.name}</Link>
            <ChevronRight />
          </span>
        )}
        <h1 className="truncate">{title}</h1>
        {beside}
        <span className="grow" />
        {actions}
      </header>
      <div className={flush ? "page-body flush" : "page-body"}>{children}</div>
    </div>
  );
}

export function Card(props: { title: string; aside?: ReactNode; children: ReactNode }) {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <header>
        <h2 id={id} className="grow">
          {props.title}
        </h2>
        {props.aside}
      </header>
      {props.children}
    </section>
  );
}

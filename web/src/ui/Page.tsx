import { useEffect, useId, type ReactNode } from "react";

interface Props {
  /** Also the name of the browser's tab. */
  title: string;
  /** Before the title, such as a link to the list. */
  before?: ReactNode;
  /** After the title, such as a status. */
  beside?: ReactNode;
  actions?: ReactNode;
  /** The body is then a flex column with no padding, for a view that fills the window. */
  flush?: boolean;
  children: ReactNode;
}

export function Page({ title, before, beside, actions, flush, children }: Props) {
  useEffect(() => void (document.title = `${title} · AgentSandbox`), [title]);
  return (
    <div className="page">
      <header className="page-head">
        {before}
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

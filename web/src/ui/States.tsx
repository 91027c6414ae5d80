import {
  CircleAlert,
  CircleCheck,
  Info,
  LoaderCircle,
  SearchX,
  type LucideIcon,
} from "lucide-react";
import type { ReactNode } from "react";
import { ApiError, isRefused, type Schemas } from "../api/client";
import type { Tone } from "./Badge";
import { Button } from "./Button";
import { useRefusalWords, useT } from "./strings";

interface EmptyProps {
  icon?: LucideIcon;
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}

export function Empty({ icon: Icon, title, action, children }: EmptyProps) {
  return (
    <div className="state">
      {Icon && <Icon />}
      <strong>{title}</strong>
      {children && <div>{children}</div>}
      {action}
    </div>
  );
}

export function Loading() {
  return (
    <div className="state loading" role="status">
      <LoaderCircle className="spin" />
      {useT().loading}
    </div>
  );
}

export function Notice({ tone = "info", children }: { tone?: Tone; children: ReactNode }) {
  const Icon =
    tone === "ok" ? CircleCheck : tone === "danger" || tone === "warn" ? CircleAlert : Info;
  return (
    <div className={`notice tone-${tone}`} role={tone === "danger" ? "alert" : "status"}>
      <Icon />
      <div className="grow">{children}</div>
    </div>
  );
}

function Reasons({ error }: { error: Error }) {
  const t = useT();
  const words = useRefusalWords();
  if (!(error instanceof ApiError)) return error.message;
  if (error.status === 0) return t.noAnswer;
  const gist = words[error.code] ?? words[error.status];
  return (
    <>
      {gist && <p>{gist}</p>}
      {!error.problems.length && <p lang="en">{error.message}</p>}
      {error.problems.map(({ cause, remedy }, index) => (
        <p key={index} lang="en">
          {cause.charAt(0).toUpperCase() + cause.slice(1)} {remedy}
        </p>
      ))}
    </>
  );
}

/** What is wrong with a file in the server's folder. */
export function ProblemLine({ file, line, cause, remedy }: Schemas["Problem"]) {
  return (
    <p lang="en">
      {file && <code>{line ? `${file}:${line}` : file}: </code>}
      {cause} {remedy}
    </p>
  );
}

/** Why an action failed, if it did. */
export function Failure({ error }: { error: Error | null | undefined }) {
  return (
    error && (
      <Notice tone="danger">
        <Reasons error={error} />
      </Notice>
    )
  );
}

/** In place of what could not be loaded. */
export function ErrorState({ error, retry }: { error: Error; retry?: () => unknown }) {
  const t = useT();
  const isMissing = isRefused(error, 404);
  return (
    <Empty
      icon={isMissing ? SearchX : CircleAlert}
      title={isMissing ? t.notFound : t.failed}
      action={retry && <Button onClick={() => retry()}>{t.tryAgain}</Button>}
    >
      <div role="alert">
        <Reasons error={error} />
      </div>
    </Empty>
  );
}

interface LoadedProps<Data> {
  query: { data: Data | undefined; error: Error | null; refetch: () => unknown };
  children: (data: Data) => ReactNode;
}

/** A query's data, which stays in view if a refresh fails; or else its error, or a spinner. */
export function Loaded<Data>({ query, children }: LoadedProps<Data>) {
  if (query.data !== undefined) return children(query.data);
  return query.error ? <ErrorState error={query.error} retry={query.refetch} /> : <Loading />;
}

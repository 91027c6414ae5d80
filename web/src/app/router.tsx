import { CircleAlert, SearchX } from "lucide-react";
import { lazy } from "react";
import { createHashRouter, Link, useRouteError } from "react-router";
import { Button, Empty, Page } from "../ui";
import { links } from "./links";
import { Shell } from "./Shell";
import { useT } from "./strings";

const views = [
  { index: true, Component: lazy(() => import("../overview/Overview")) },
  { path: "inbox", Component: lazy(() => import("../inbox/Inbox")) },
  { path: "runs", Component: lazy(() => import("../runs/RunList")) },
  { path: "runs/:id/steps?/:path?", Component: lazy(() => import("../runs/RunView")) },
  { path: "pipelines", Component: lazy(() => import("../pipelines/PipelineList")) },
  { path: "pipelines/:name", Component: lazy(() => import("../editor/Editor")) },
  { path: "*", Component: NoView },
];

// The route is in the fragment, so the server needs to know none of them.
export const router = createHashRouter([
  {
    Component: Shell,
    ErrorBoundary: Crashed,
    children: [{ ErrorBoundary: Crashed, children: views }],
  },
]);

function NoView() {
  const t = useT();
  const back = (
    <Link className="button" to={links.overview}>
      {t.toOverview}
    </Link>
  );
  return (
    <Page title="404" flush>
      <Empty icon={SearchX} title={t.noView} action={back} />
    </Page>
  );
}

function Crashed() {
  const t = useT();
  const reload = <Button onClick={() => location.reload()}>{t.reload}</Button>;
  return (
    <Empty icon={CircleAlert} title={t.crashed} action={reload}>
      <p>{t.crashedHint}</p>
      <code>{String(useRouteError())}</code>
    </Empty>
  );
}

import { useQuery } from "@tanstack/react-query";
import {
  Activity,
  Inbox,
  LayoutDashboard,
  LogOut,
  WifiOff,
  Workflow,
  type LucideIcon,
} from "lucide-react";
import { Suspense, useRef, type ReactNode } from "react";
import { NavLink, Outlet } from "react-router";
import { token } from "../api/client";
import { meQuery, useMe } from "../api/session";
import { count } from "../i18n/format";
import { Badge, Button, Loaded, Loading, type Tone } from "../ui";
import { links } from "./links";
import { Preferences } from "./Preferences";
import { MOST_COUNTED, usePulse } from "./pulse";
import { useT } from "./strings";

export function Shell() {
  const t = useT();
  const me = useQuery(meQuery);
  const { questions = 0, running = 0, isLost } = usePulse();
  const main = useRef<HTMLElement>(null);
  const inFlight = running > MOST_COUNTED ? `${MOST_COUNTED}+` : count(running);
  return (
    <div className="shell">
      <nav aria-label={t.navigation}>
        <Button className="skip" onClick={() => main.current?.focus()}>
          {t.skip}
        </Button>
        <div className="brand">
          <img src="./icon.svg" alt="" width={22} height={22} />
          <span className="nav-word">AgentSandbox</span>
        </div>
        <Place to={links.overview} icon={LayoutDashboard} name={t.overview} />
        <Place to={links.runs} icon={Activity} name={t.runs}>
          {running > 0 && <Count tone="info" shown={inFlight} spoken={t.running} />}
        </Place>
        <Place to={links.inbox} icon={Inbox} name={t.inbox}>
          {questions > 0 && <Count tone="warn" shown={count(questions)} spoken={t.open} />}
        </Place>
        <Place to={links.pipelines} icon={Workflow} name={t.pipelines} />
        <span className="grow" />
        <Preferences />
        <Account />
      </nav>
      <main ref={main} tabIndex={-1}>
        {isLost && (
          <div className="lost row" role="alert">
            <WifiOff />
            {t.lost}
          </div>
        )}
        <Suspense fallback={<Loading />}>
          <Loaded query={me}>{() => <Outlet />}</Loaded>
        </Suspense>
      </main>
    </div>
  );
}

function Place(props: { to: string; icon: LucideIcon; name: string; children?: ReactNode }) {
  return (
    <NavLink to={props.to} title={props.name}>
      <props.icon />
      <span className="nav-word grow">{props.name}</span>
      {props.children}
    </NavLink>
  );
}

function Count(props: { tone: Tone; shown: string; spoken: (count: string) => string }) {
  const words = props.spoken(props.shown);
  return (
    <span role="img" aria-label={words} title={words}>
      <Badge tone={props.tone}>{props.shown}</Badge>
    </span>
  );
}

function Account() {
  const t = useT();
  const me = useMe();
  return (
    <div className="account row">
      <div className="nav-word grow">
        <div className="truncate" title={me?.name}>
          {me?.name}
        </div>
        <small className="muted">{me && `${t.roles[me.role]} · v${me.version}`}</small>
      </div>
      <Button variant="ghost" icon={LogOut} label={t.signOut} onClick={() => token.set(null)} />
    </div>
  );
}

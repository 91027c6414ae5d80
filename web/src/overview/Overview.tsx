import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useSearchParams } from "react-router";
import { api } from "../api/client";
import { Button, Loaded, Page } from "../ui";
import { Figures } from "./Figures";
import { HeatMap } from "./HeatMap";
import { Health } from "./Health";
import { Problems, Schedules } from "./Schedules";
import { useT } from "./strings";
import { Workers } from "./Workers";
import "./overview.css";

const PERIODS = [1, 24, 168, 720] as const;
const REFRESH_MS = 4000;

export default function Overview() {
  const t = useT();
  const [search, setSearch] = useSearchParams();
  const hours = PERIODS.find((it) => `${it}` === search.get("hours")) ?? 24;
  const overview = useQuery({
    queryKey: ["overview", hours],
    queryFn: () => api.get("/api/overview", { query: { hours } }),
    refetchInterval: REFRESH_MS,
    placeholderData: keepPreviousData,
  });
  const catalog = useQuery({
    queryKey: ["overview", "pipelines"],
    queryFn: () => api.get("/api/pipelines"),
    refetchInterval: REFRESH_MS,
  });
  const fleet = useQuery({
    queryKey: ["overview", "workers"],
    queryFn: () => api.get("/api/workers"),
    refetchInterval: REFRESH_MS,
  });
  const periods = (
    <div className="overview-periods" role="group" aria-label={t.period}>
      {PERIODS.map((it) => (
        <Button
          key={it}
          variant="ghost"
          aria-pressed={it === hours}
          onClick={() => setSearch({ hours: `${it}` }, { replace: true })}
        >
          {t.periods[it]}
        </Button>
      ))}
    </div>
  );
  return (
    <Page title={t.overview} actions={periods}>
      <Loaded query={overview}>
        {(data) => (
          <div className="overview">
            <Problems problems={catalog.data?.problems ?? []} />
            <Figures health={data.all} />
            <Health pipelines={data.pipelines} />
            <HeatMap overview={data} />
            <div className="overview-pair">
              <Workers query={fleet} />
              <Schedules query={catalog} />
            </div>
          </div>
        )}
      </Loaded>
    </Page>
  );
}

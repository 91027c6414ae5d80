import { Timer } from "lucide-react";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { links } from "../app/links";
import { locale } from "../i18n";
import { count, dateTime, duration } from "../i18n/format";
import { Card, Empty } from "../ui";
import { useFirstFew } from "./few";
import { useT } from "./strings";

const SHADES = 5;
const BUCKETS_PER_LABEL = 4;
/** Nodes that differ by less are alike, and must not be drawn at opposite ends of the scale. */
const NARROWEST_RATIO = 10;
const SHORTEST = 0.001;

/** Logarithmic, since a model's call and a lookup are orders of magnitude apart. */
function scaleOf(nodes: Schemas["NodeHeat"][]) {
  const means = nodes.flatMap((node) => node.means).filter((mean) => mean !== null);
  const high = Math.max(SHORTEST * NARROWEST_RATIO, ...means);
  const low = Math.max(SHORTEST, Math.min(high / NARROWEST_RATIO, ...means));
  const share = (mean: number) => Math.log(Math.max(mean, low) / low) / Math.log(high / low);
  const shade = (mean: number) => Math.min(SHADES, 1 + Math.floor(share(mean) * SHADES));
  return { low, high, shade };
}

export function HeatMap({ overview }: { overview: Schemas["Overview"] }) {
  const t = useT();
  const { buckets, sampled } = overview;
  const [nodes, showAll] = useFirstFew(overview.slow_nodes, 8);
  if (!nodes.length) {
    return (
      <Card title={t.slowNodes}>
        <Empty icon={Timer} title={t.noTimes}>
          {t.noTimesHint}
        </Empty>
      </Card>
    );
  }
  const { low, high, shade } = scaleOf(nodes);
  const spansDays = overview.at - buckets[0]! > 2 * 86400;
  const tick = new Intl.DateTimeFormat(
    locale(),
    spansDays ? { month: "short", day: "numeric" } : { timeStyle: "short" },
  );
  return (
    <Card title={t.slowNodes} aside={showAll}>
      <table className="overview-heat" aria-label={t.slowNodes}>
        <thead>
          <tr>
            <th>{t.node}</th>
            {buckets
              .filter((_, at) => at % BUCKETS_PER_LABEL === 0)
              .map((start, at) => (
                <th key={at} colSpan={BUCKETS_PER_LABEL}>
                  {tick.format(start * 1000)}
                </th>
              ))}
            <th className="number">{t.mean}</th>
          </tr>
        </thead>
        <tbody>
          {nodes.map(({ pipeline, node, means, mean }) => (
            <tr key={`${pipeline}\n${node}`}>
              <th scope="row" className="truncate" title={`${pipeline} · ${node}`}>
                <Link to={links.runsOf({ name: pipeline })}>
                  {node} <span className="muted">{pipeline}</span>
                </Link>
              </th>
              {means.map((it, at) =>
                it === null ? (
                  <td key={at} data-shade={0} />
                ) : (
                  <td
                    key={at}
                    data-shade={shade(it)}
                    title={`${duration(it)} · ${dateTime(buckets[at]!)}`}
                  >
                    <span className="sr-only">{duration(it)}</span>
                  </td>
                ),
              )}
              <td className="number">{duration(mean)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      <footer className="overview-legend muted">
        <span className="grow">{t.sampled(count(sampled))}</span>
        <span>≤ {duration(low)}</span>
        {Array.from({ length: SHADES }, (_, at) => (
          <i key={at} data-shade={at + 1} />
        ))}
        <span>{duration(high)}</span>
      </footer>
    </Card>
  );
}

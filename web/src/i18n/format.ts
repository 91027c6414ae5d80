/** Numbers and times in the page's language. Times are seconds since the epoch. */
import { language, locale } from ".";

/** A formatter is slow to make, and long lists call these for every cell. */
function perLocale<Format>(make: (locale: string) => Format): () => Format {
  const made: Record<string, Format> = {};
  return () => (made[locale()] ??= make(locale()));
}

const numbers = perLocale((it) => new Intl.NumberFormat(it));
const relatives = perLocale((it) => new Intl.RelativeTimeFormat(it, { numeric: "auto" }));
const moments = perLocale(
  (it) => new Intl.DateTimeFormat(it, { dateStyle: "medium", timeStyle: "medium" }),
);

export const count = (value: number) => numbers().format(value);
export const dateTime = (at: number) => moments().format(at * 1000);

/** Rounded down, so that 100% means all. */
export const percent = (share: number) => `${Math.floor(share * 1000 + 1e-9) / 10}%`;

const UNITS = { en: ["ms", "s", "m", "h", "d"], zh: ["毫秒", "秒", "分", "小时", "天"] };

export function duration(seconds: number | null | undefined): string {
  if (seconds == null) return "–";
  const [ms, s, m, h, d] = UNITS[language()];
  if (seconds < 0.01) return `${+Math.max(0, seconds * 1000).toFixed(1)} ${ms}`;
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ${ms}`;
  if (seconds < 59.95) return `${+seconds.toPrecision(3)} ${s}`;
  const whole = (unit: number) => Math.floor(Math.round(seconds) / unit);
  if (whole(3600) < 1) return `${whole(60)}${m} ${whole(1) % 60}${s}`;
  if (whole(86400) < 1) return `${whole(3600)}${h} ${whole(60) % 60}${m}`;
  return `${whole(86400)}${d} ${whole(3600) % 24}${h}`;
}

const SPANS = [["day", 86400], ["hour", 3600], ["minute", 60]] as const; // prettier-ignore

export function relative(at: number, now = Date.now() / 1000): string {
  const ahead = at - now;
  if (Math.abs(ahead) < 5) return relatives().format(0, "second");
  // Never one day, which is worded as "tomorrow" or "yesterday" whatever the calendar says.
  const [unit, size] = SPANS.find(([, size]) => Math.abs(ahead) >= 1.5 * size) ?? ["second", 1];
  return relatives().format(Math.sign(ahead) * Math.round(Math.abs(ahead) / size), unit);
}

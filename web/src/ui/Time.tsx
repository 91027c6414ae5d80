import { useEffect, useState } from "react";
import { useLanguage } from "../i18n";
import { dateTime, relative } from "../i18n/format";

/** Seconds since the epoch. The component renders again every so many seconds. */
export function useNow(every = 1): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), every * 1000);
    return () => clearInterval(timer);
  }, [every]);
  return Date.now() / 1000;
}

/** "3 minutes ago", with the exact time as its tooltip. */
export function Time({ at }: { at: number }) {
  useLanguage();
  // While seconds are shown, two times on one page would otherwise seem out of order.
  const now = useNow(Math.abs(Date.now() / 1000 - at) < 90 ? 1 : 10);
  return <time title={dateTime(at)}>{relative(at, now)}</time>;
}

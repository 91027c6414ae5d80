import { useEffect, useState } from "react";
import type { Tone } from "./Badge";
import { Notice } from "./States";

interface Toast {
  text: string;
  tone: Tone;
}

const SHOWN_MS = 4000;
let show: ((toast: Toast) => void) | undefined;

/** Says for a moment what has just happened, in place of the last such message. */
export function toast(text: string, tone: Tone = "ok") {
  show?.({ text, tone });
}

export function Toasts() {
  const [shown, setShown] = useState<Toast>();
  useEffect(() => {
    show = setShown;
    const timer = setTimeout(() => setShown(undefined), SHOWN_MS);
    return () => clearTimeout(timer);
  }, [shown]);
  return (
    <div className="toasts" aria-live="polite">
      {shown && <Notice tone={shown.tone}>{shown.text}</Notice>}
    </div>
  );
}

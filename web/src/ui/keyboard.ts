import { useEffect, useEffectEvent } from "react";

/** Hears every key in the window, wherever the focus is. */
export function useKeyDown(listener: (event: KeyboardEvent) => void) {
  const hear = useEffectEvent(listener);
  useEffect(() => {
    const own = (event: KeyboardEvent) => hear(event);
    addEventListener("keydown", own);
    return () => removeEventListener("keydown", own);
  }, []);
}

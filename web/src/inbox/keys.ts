import { useEffect, useEffectEvent } from "react";

const TYPING = "textarea, select, input:not([type=checkbox])";

/** Acts on single keys, unless they are being typed into something. */
export function useKeys(actions: Record<string, (event: KeyboardEvent) => void>) {
  const hear = useEffectEvent((event: KeyboardEvent) => {
    const target = event.target as HTMLElement;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (document.querySelector("dialog[open]")) return;
    if (target.matches(TYPING)) return void (event.key === "Escape" && target.blur());
    const action = actions[event.key];
    if (!action) return;
    event.preventDefault();
    action(event);
  });
  useEffect(() => {
    addEventListener("keydown", hear);
    return () => removeEventListener("keydown", hear);
  }, []);
}

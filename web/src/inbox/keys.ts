import { useKeyDown } from "../ui";

const TYPING = "textarea, select, input:not([type=checkbox])";

/** Acts on single keys, unless they are being typed into something. */
export function useKeys(actions: Record<string, (event: KeyboardEvent) => void>) {
  useKeyDown((event) => {
    const target = event.target as HTMLElement;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (document.querySelector("dialog[open]")) return;
    if (target.matches(TYPING)) {
      if (event.key === "Escape") target.blur();
      return;
    }
    const action = actions[event.key];
    if (!action) return;
    event.preventDefault();
    action(event);
  });
}

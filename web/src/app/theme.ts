import { useSyncExternalStore } from "react";
import { stored } from "./stored";

export type Theme = "light" | "dark";

const chosen = stored("theme");
const DARK = "(prefers-color-scheme: dark)";
const system = matchMedia(DARK);
// Not `system.matches`: Chromium drops the event of a change that has been read from it.
const ofSystem = (): Theme => (matchMedia(DARK).matches ? "dark" : "light");
const current = () => (chosen.get() as Theme | null) ?? ofSystem();

function subscribe(listener: () => void) {
  const stop = chosen.subscribe(listener);
  system.addEventListener("change", listener);
  return () => {
    stop();
    system.removeEventListener("change", listener);
  };
}

function apply() {
  document.documentElement.dataset.theme = current();
}
subscribe(apply);
apply();

export const useTheme = () => useSyncExternalStore(subscribe, current);

/** Choosing the system's own theme goes back to following the system. */
export const setTheme = (theme: Theme) => chosen.set(theme === ofSystem() ? null : theme);

import { useSyncExternalStore } from "react";

/** A text that the browser keeps, and that every tab of this server shares. */
export function stored(name: string) {
  // Servers under different prefixes of one host have different tokens.
  const key = `agentsandbox:${location.pathname}:${name}`;
  const listeners = new Set<() => void>();
  let value = localStorage.getItem(key);

  function refresh() {
    if (value === localStorage.getItem(key)) return;
    value = localStorage.getItem(key);
    listeners.forEach((listener) => listener());
  }
  function subscribe(listener: () => void) {
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }
  function set(text: string | null) {
    if (text === null) localStorage.removeItem(key);
    else localStorage.setItem(key, text);
    refresh();
  }
  addEventListener("storage", refresh);
  const get = () => value;
  return { get, set, subscribe, use: () => useSyncExternalStore(subscribe, get) };
}

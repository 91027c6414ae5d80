/** The text that is being edited. The graph and the forms are views of it, and share its undo. */

import { isolateHistory, redo, redoDepth, undo, undoDepth } from "@codemirror/commands";
import { EditorState } from "@codemirror/state";
import { EditorView, type ViewUpdate } from "@codemirror/view";
import { useSyncExternalStore } from "react";
import { extensions } from "./code";
import type { Edit } from "./pipeline/edits";
import { type Outline, outline } from "./pipeline/nodes";
import { type Reading, read } from "./text/reading";
import { rewrite } from "./text/rewriting";

export interface Snapshot {
  text: string;
  /** It lags behind `text` while someone types. */
  reading: Reading;
  /** Of the last text that could be read. */
  outline: Outline;
  canUndo: boolean;
  canRedo: boolean;
}

const PAUSE_MS = 200;

/** Without a byte order mark, and with plain line ends. `styledLike` puts them back. */
export const plain = (text: string) => text.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");

export const styledLike = (original: string, text: string) =>
  (original.startsWith("\ufeff") ? "\ufeff" : "") +
  (original.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text);

export class Draft {
  readonly view: EditorView;
  now: Snapshot;
  private listeners = new Set<() => void>();
  private timer?: number;

  constructor(text: string, readOnly: boolean) {
    const listener = EditorView.updateListener.of((update) => this.changed(update));
    const own = [EditorState.readOnly.of(readOnly), listener];
    this.view = new EditorView({ doc: text, extensions: [extensions, own] });
    const reading = read(text);
    const drawn = outline(reading.error ? read("") : reading);
    this.now = { text, reading, outline: drawn, canUndo: false, canRedo: false };
  }

  subscribe = (listener: () => void) => {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  };

  /** Whether it could be made. */
  edit(change: Edit): boolean {
    const { reading } = this.settle();
    const next = !reading.error && rewrite(reading, change(reading.value) ?? {});
    if (next) this.replace(next.text, next);
    return !!next;
  }

  /** As one step of undo. */
  replace(text: string, reading = read(text)) {
    const old = this.now.text;
    if (text === old) return;
    let from = 0;
    let tail = 0;
    const shorter = Math.min(old.length, text.length);
    while (from < shorter && old[from] === text[from]) from++;
    while (tail < shorter - from && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
    const changes = { from, to: old.length - tail, insert: text.slice(from, text.length - tail) };
    this.view.dispatch({ changes, annotations: isolateHistory.of("full") });
    this.show(reading);
  }

  undo = () => {
    if (undo(this.view)) this.settle();
  };
  redo = () => {
    if (redo(this.view)) this.settle();
  };

  /** Reads the text, if that has not been done. */
  settle(): Snapshot {
    if (this.now.reading.text !== this.now.text) this.show(read(this.now.text));
    return this.now;
  }

  private changed({ docChanged, focusChanged, state }: ViewUpdate) {
    // The forms must not start from an older text.
    if (!docChanged) {
      if (focusChanged) this.settle();
      return;
    }
    const canUndo = undoDepth(state) > 0;
    const canRedo = redoDepth(state) > 0;
    this.publish({ text: state.doc.toString(), canUndo, canRedo });
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.settle(), PAUSE_MS);
  }

  private show(reading: Reading) {
    this.publish(reading.error ? { reading } : { reading, outline: outline(reading) });
  }

  private publish(changes: Partial<Snapshot>) {
    this.now = { ...this.now, ...changes };
    this.listeners.forEach((listener) => listener());
  }
}

export const useDraft = (draft: Draft) => useSyncExternalStore(draft.subscribe, () => draft.now);

/** How the YAML looks and is typed. */

import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { lintGutter } from "@codemirror/lint";
import { StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const colours = HighlightStyle.define([
  { tag: tags.propertyName, color: "var(--info)" },
  { tag: tags.string, color: "var(--ok)" },
  { tag: [tags.labelName, tags.typeName], color: "var(--warn)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
  { tag: [tags.punctuation, tags.meta], color: "var(--muted)" },
]);

const theme = EditorView.theme({
  "&": { height: "100%", fontSize: "12px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.6" },
  ".cm-content": { caretColor: "var(--text) !important", padding: "8px 0" },
  ".cm-line": { paddingLeft: "calc(4px + 8ch)", textIndent: "-8ch" },
  ".cm-gutters": { background: "var(--surface)", color: "var(--muted)", border: "none" },
  ".cm-tooltip": { background: "var(--surface)", border: "1px solid var(--border-strong)" },
  ".cm-diagnostic": { maxWidth: "380px", fontFamily: "var(--font)" },
  ".cm-gutter-lint": { width: "14px" },
  ".cm-gutter-lint .cm-gutterElement": { padding: "4px 2px" },
  ".cm-lint-marker": { width: "10px", height: "10px" },
  ".cm-chosen": { boxShadow: "inset 2px 0 var(--accent)", background: "var(--bg)" },
});

/** Marks the lines of the selected node. */
export const choose = StateEffect.define<readonly [number, number] | undefined>();
const chosenLine = Decoration.line({ class: "cm-chosen" });

const chosen = StateField.define({
  create: () => Decoration.none,
  update(lines, { changes, effects, newDoc: text }) {
    const effect = effects.find((each) => each.is(choose));
    if (!effect) return lines.map(changes);
    const [first = 1, last = 0] = effect.value?.map((end: number) => text.lineAt(end).number) ?? [];
    const numbers = Array.from({ length: last - first + 1 }, (_, index) => first + index);
    return Decoration.set(numbers.map((number) => chosenLine.range(text.line(number).from)));
  },
  provide: (field) => EditorView.decorations.from(field),
});

export const extensions = [
  history(),
  keymap.of([...defaultKeymap, ...historyKeymap]),
  [yaml(), syntaxHighlighting(colours), theme, EditorView.lineWrapping],
  [lintGutter(), lineNumbers(), chosen],
  EditorView.contentAttributes.of({ "aria-label": "YAML", tabindex: "0" }),
];

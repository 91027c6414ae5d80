import { type ComponentProps, type KeyboardEvent, useState } from "react";

interface Props extends Pick<ComponentProps<"input">, "id" | "list" | "placeholder" | "className"> {
  "aria-label"?: string;
  value: string;
  /** It may answer with what is wrong, and the text then stays to be mended. */
  onCommit: (text: string) => string | void;
  /** Whether Enter makes a new line. */
  lines?: boolean;
}

/** A box whose text counts when it is left, so that a half-typed word is no step of undo. */
export function Text({ value, onCommit, lines, ...rest }: Props) {
  const [typed, setTyped] = useState<string>();
  const [error, setError] = useState<string | void>();

  function finish(text?: string) {
    const problem = text !== undefined && text !== value ? onCommit(text) : undefined;
    setError(problem);
    if (!problem) setTyped(undefined);
  }

  function onKeyDown({ key, nativeEvent }: KeyboardEvent) {
    if (nativeEvent.isComposing) return;
    if (key === "Escape") finish();
    if (key === "Enter" && !lines) finish(typed);
  }

  const Box = lines ? "textarea" : "input";
  return (
    <>
      <Box
        {...rest}
        value={typed ?? value}
        data-typed={typed !== undefined || undefined}
        aria-invalid={!!error}
        autoComplete="off"
        spellCheck={false}
        onChange={(event) => setTyped(event.target.value)}
        onBlur={() => finish(typed)}
        onKeyDown={onKeyDown}
      />
      {error && (
        <small className="form-error" role="alert">
          {error}
        </small>
      )}
    </>
  );
}

import { cloneElement, useId, type ComponentProps, type ReactElement, type ReactNode } from "react";

interface Props {
  label: string;
  /** Beside the label, such as the type. */
  note?: ReactNode;
  hint?: ReactNode;
  error?: ReactNode;
  /** One input, select or textarea. */
  children: ReactElement<ComponentProps<"input">>;
}

export function Field({ label, note, hint, error, children }: Props) {
  const id = useId();
  const about = { id, "aria-describedby": `${id}-hint ${id}-error`, "aria-invalid": !!error };
  return (
    <div className="field">
      <div className="field-head">
        <label className="field-name" htmlFor={id}>
          {label}
        </label>
        {note && <small>{note}</small>}
      </div>
      {cloneElement(children, about)}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
      {error && (
        <small id={`${id}-error`} className="field-error" role="alert">
          {error}
        </small>
      )}
    </div>
  );
}

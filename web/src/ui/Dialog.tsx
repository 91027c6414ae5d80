import { X } from "lucide-react";
import { useId, useLayoutEffect, useRef, type ReactNode } from "react";
import { Button } from "./Button";
import { useT } from "./strings";

interface Props {
  title: string;
  onClose: () => void;
  /** Its buttons. One submits a form in the body by naming it: `form="its-id"`. */
  footer?: ReactNode;
  wide?: boolean;
  children: ReactNode;
}

/** A modal, open for as long as it is rendered. */
export function Dialog({ title, onClose, footer, wide, children }: Props) {
  const t = useT();
  const id = useId();
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current!;
    dialog.showModal();
    dialog.querySelector<HTMLElement>("input, select, textarea")?.focus();
    return () => dialog.close();
  }, []);
  return (
    <dialog
      ref={ref}
      className={wide ? "dialog wide" : "dialog"}
      aria-labelledby={id}
      onClose={(event) => event.currentTarget.open || onClose()}
    >
      <header className="row">
        <h2 id={id} className="grow">
          {title}
        </h2>
        <Button variant="ghost" icon={X} label={t.close} onClick={onClose} />
      </header>
      <div className="stack">{children}</div>
      {footer && <footer className="row">{footer}</footer>}
    </dialog>
  );
}

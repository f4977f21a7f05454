import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Button } from "./controls";

export const openDialog = signal<"shortcuts" | "notes" | "symbols" | null>(null);

export function Dialog({
  title,
  wide,
  children,
}: {
  title: string;
  wide?: boolean;
  children: ComponentChildren;
}) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = () => {
    dialog.current?.close();
    openDialog.value = null;
  };
  return (
    <dialog ref={dialog} class={wide ? "wide" : ""} aria-label={title} onCancel={close}>
      <h2>{title}</h2>
      {children}
      <Button icon="close" hint="Close" onClick={close} />
    </dialog>
  );
}

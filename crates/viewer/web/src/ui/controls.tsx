import type { ComponentChildren, RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Icon, type IconName } from "./Icon";

interface ButtonProps {
  icon?: IconName;
  /** The tooltip, and the name of a button with no text. */
  hint?: string;
  kind?: "primary" | "quiet" | "link";
  disabled?: boolean;
  pressed?: boolean;
  onClick: (event: MouseEvent) => void;
  children?: ComponentChildren;
}

export function Button({ icon, hint, kind, disabled, pressed, onClick, children }: ButtonProps) {
  return (
    <button
      type="button"
      class={`button ${kind ?? (children ? "" : "quiet square")}`}
      data-hint={hint}
      aria-label={children ? undefined : hint}
      aria-pressed={pressed}
      disabled={disabled}
      onClick={onClick}
    >
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

export interface Choice<T> {
  value: T;
  label: string;
  hint?: string;
}
interface ChoiceProps<T> {
  label: string;
  choices: Choice<T>[];
  value: T;
  onChange: (value: T) => void;
}

export function Tabs<T>({ label, choices, value, onChange, kind }: ChoiceProps<T> & { kind?: "segments" }) {
  return (
    <div class={kind ?? "tabs"} role="tablist" aria-label={label}>
      {choices.map((choice) => (
        <button
          key={choice.label}
          type="button"
          role="tab"
          aria-selected={choice.value === value}
          data-hint={choice.hint}
          onClick={() => onChange(choice.value)}
        >
          {choice.label}
        </button>
      ))}
    </div>
  );
}

export function Select({ label, choices, value, onChange }: ChoiceProps<string>) {
  return (
    <label class="labelled">
      <span>{label}</span>
      <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {choices.map((choice) => (
          <option key={choice.value} value={choice.value}>
            {choice.label}
          </option>
        ))}
      </select>
    </label>
  );
}

interface TextBoxProps {
  label: string;
  value: string;
  placeholder?: string;
  hint?: string;
  class?: string;
  invalid?: boolean;
  /** Called on Enter, and on leaving the box with its text changed. */
  onCommit: (text: string, box: HTMLInputElement) => void;
}

/** What is typed and not yet entered is no part of the layout, so it waits out a reload here. */
function useDraft(box: RefObject<HTMLInputElement | null>, label: string): void {
  useLayoutEffect(() => {
    // Under another layout, it would pass for a pattern that is in force.
    const [input, key] = [box.current, () => `draft of ${label} at ${location.href}`];
    if (!input) return undefined;
    const draft = sessionStorage.getItem(key());
    sessionStorage.removeItem(key());
    if (draft !== null) {
      input.value = draft;
      input.focus();
    }
    const keep = () => document.activeElement === input && sessionStorage.setItem(key(), input.value);
    addEventListener("pagehide", keep);
    return () => removeEventListener("pagehide", keep);
  }, [box, label]);
}

export function TextBox({ label, value, hint, invalid, onCommit, ...rest }: TextBoxProps) {
  const box = useRef<HTMLInputElement>(null);
  const committed = useRef(value);
  // Set only when it changes, so that an answer arriving does not wipe what is being typed.
  useLayoutEffect(() => {
    if (box.current) box.current.value = committed.current = value;
  }, [value]);
  useDraft(box, label);
  const commit = (input: HTMLInputElement) => {
    onCommit(input.value, input);
    committed.current = input.value;
  };
  return (
    <input
      {...rest}
      ref={box}
      type="text"
      spellcheck={false}
      autocomplete="off"
      aria-label={label}
      aria-invalid={invalid}
      data-hint={hint}
      onBlur={({ currentTarget }) => {
        if (currentTarget.value !== committed.current) commit(currentTarget);
      }}
      onKeyDown={({ key, currentTarget }) => {
        if (key === "Enter") commit(currentTarget);
        if (key !== "Escape") return;
        currentTarget.value = committed.current = value;
        currentTarget.blur();
      }}
    />
  );
}

export function Chip({ text, hint, onRemove }: { text: string; hint?: string; onRemove: () => void }) {
  return (
    <span class="chip" data-hint={hint}>
      <span class="clipped">{text}</span>
      <button type="button" aria-label={`Remove ${text}`} onClick={onRemove}>
        <Icon name="close" />
      </button>
    </span>
  );
}

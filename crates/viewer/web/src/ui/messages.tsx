// What stands in for content: loading, failure, and the reason why there is none.

import type { ComponentChildren } from "preact";
import type { Advice } from "../api/types";
import { proseParts } from "../model/format";
import { Button } from "./controls";
import { Icon } from "./Icon";
import { copy } from "./output";

/** Text in which `backticks` mark commands. */
export function Prose({ text }: { text: string }) {
  return <>{proseParts(text).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</>;
}

export function Command({ text }: { text: string }) {
  return (
    <div class="command">
      <code>{text}</code>
      <Button icon="copy" hint="Copy the command" onClick={() => copy(text)} />
    </div>
  );
}

export function Placeholder({ children }: { children: ComponentChildren }) {
  return <div class="placeholder">{children}</div>;
}

export function Pending({ error }: { error?: Error }) {
  return error ? (
    <div class="placeholder failure" role="alert">
      <Icon name="warning" />
      <span>
        <Prose text={error.message} />
      </span>
    </div>
  ) : (
    <div class="placeholder">
      <span class="spinner" role="progressbar" aria-label="Loading" />
    </div>
  );
}

/** Goes beside what an answer is drawn in: in its place until there is one, and over it if a later question is refused. */
export function Standing({ hasAnswer, error }: { hasAnswer: boolean; error?: Error }) {
  if (!hasAnswer) return <Pending error={error} />;
  return error ? (
    <div class="refusal" role="alert">
      <Prose text={error.message} /> <span class="muted">What is shown is from before.</span>
    </div>
  ) : null;
}

export function EmptyView({ advice }: { advice: Advice }) {
  const onlyListsCommands =
    advice.commands.length > 0 && /^(Record with|Use) (`[^`]*`( or )?)+\.$/.test(advice.remedy);
  return (
    <div class="advice">
      <h3>
        <Prose text={advice.why} />
      </h3>
      <p>{onlyListsCommands ? "To record it:" : <Prose text={advice.remedy} />}</p>
      {advice.commands.map((command) => (
        <Command key={command} text={command} />
      ))}
    </div>
  );
}

export function Caveat({ children }: { children: ComponentChildren }) {
  return (
    <div class="caveat">
      <Icon name="warning" />
      <span>{children}</span>
    </div>
  );
}

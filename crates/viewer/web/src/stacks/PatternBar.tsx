import { type Failure, ask } from "../api/client";
import { columnTitle } from "../model/format";
import { clamp } from "../model/range";
import { NO_PATTERNS, type StackSettings } from "../state/layout";
import { updateStacks } from "../state/navigate";
import { summary, tableScope } from "../state/store";
import { Button, TextBox } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { openMenu } from "../ui/Menu";
import { notifyFailure } from "../ui/output";

const SYNTAX =
  "\n\nItems are split at ; and ignore case. * is anything, % is a word, ^ is the start, | is or, {…} captures as $1, and @ starts a regular expression.";
const BOXES = [
  {
    list: "group",
    example: "{%}!->module $1",
    hint: "PATTERN->NAME shows matching frames as one. PATTERN=>NAME also shows where the group was entered.",
  },
  {
    list: "fold",
    example: "ntdll!;memcpy",
    hint: "Removes matching frames, so that their cost goes to their callers.",
  },
  { list: "include", example: "main", hint: "Keeps a sample only if every item matches one of its frames." },
  { list: "exclude", example: "^BROKEN", hint: "Drops a sample if any item matches one of its frames." },
] as const;

export function PatternBar({ settings, error }: { settings: StackSettings; error?: Failure }) {
  const presets = summary.value.presets.map(({ name, description }) => ({
    label: columnTitle(name.replaceAll("-", " ")),
    hint: description,
    run: () => {
      ask("preset", { ...tableScope.value, name }).then(
        ({ rules }) => updateStacks({ group: rules }),
        notifyFailure,
      );
    },
  }));
  const others = [
    {
      label: "Flatten",
      hint: "Keep only the frame in which each sample ends.",
      checked: settings.flatten,
      run: () => updateStacks({ flatten: !settings.flatten }),
    },
    {
      label: "Show interpreters' own frames",
      checked: settings.interpreter,
      run: () => updateStacks({ interpreter: !settings.interpreter }),
    },
    { label: "Clear all patterns", run: () => updateStacks({ ...NO_PATTERNS, flatten: false, drills: [] }) },
  ];
  return (
    <div class="toolbar patterns">
      <Button hint="Ready-made groupings" onClick={(event) => openMenu(event, [presets, others])}>
        Presets <Icon name="down" />
      </Button>
      {BOXES.map(({ list, example, hint }) => (
        <label key={list} class={`labelled ${list}`}>
          <span>{columnTitle(list)}</span>
          <TextBox
            label={columnTitle(list)}
            value={settings[list]}
            hint={`${hint} For example: ${example}${SYNTAX}`}
            invalid={error?.pattern?.list === settings[list]}
            onCommit={(text) => updateStacks({ [list]: text })}
          />
        </label>
      ))}
      <label class="labelled percent">
        <span>Fold %</span>
        <TextBox
          label="Fold %"
          value={String(settings.foldPercent || "")}
          hint="Folds each call that costs less than this share of the total into its caller."
          onCommit={(text, box) => {
            const foldPercent = clamp(Number.parseFloat(text.replace(",", ".")) || 0, 0, 100);
            box.value = String(foldPercent || "");
            updateStacks({ foldPercent });
          }}
        />
      </label>
    </div>
  );
}

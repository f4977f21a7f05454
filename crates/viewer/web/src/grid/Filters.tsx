import type { Field } from "../api/types";
import { toggled, typedCondition } from "../model/table";
import { Button, Chip, TextBox } from "../ui/controls";
import { columnTitle } from "../model/format";
import { openMenu } from "../ui/Menu";
import { notifyFailure } from "../ui/output";

const SYNTAX =
  "COLUMN OP VALUE, where OP is one of = != < <= > >= contains starts is, or ~ and !~ for a regular expression. " +
  "Start with `not` for the opposite. All filters must hold.";

const SOUGHT_IN = ["name", "path", "function", "event", "text", "type", "method", "activity", "stack"];

interface FilterProps {
  where: string[];
  onChange: (where: string[]) => void;
}

export function FilterChips({ where, onChange }: FilterProps) {
  return (
    <>
      {where.map((condition) => (
        <Chip key={condition} text={condition} onRemove={() => onChange(toggled(where, condition))} />
      ))}
    </>
  );
}

export const withCondition = (where: string[], ...conditions: string[]) => [
  ...new Set([...where, ...conditions]),
];

/** Plain words are sought in one of the `main` columns, if those are given: a usual one, or else the first. */
export function FilterBox({
  where,
  onChange,
  fields,
  main,
  columnFor,
}: FilterProps & {
  fields: Field[];
  main?: string[];
  /** Finds a better column for some words, if there is one. */
  columnFor?: (words: string) => Promise<string | undefined>;
}) {
  const holdsWords = (name: string) =>
    fields.some((field) => field.name === name && (field.kind === "text" || field.kind === "stack"));
  const texts =
    main?.filter(holdsWords) ?? fields.filter(({ kind }) => kind === "text").map(({ name }) => name);
  const example = SOUGHT_IN.find((name) => texts.includes(name)) ?? texts[0] ?? "name";
  const add = (text: string, box: HTMLInputElement) => {
    const typed = text.trim();
    const seekIn = (column = example) => onChange(withCondition(where, typedCondition(typed, column)));
    const isPlain = typedCondition(typed, example) !== typed;
    if (typed && isPlain && columnFor) columnFor(typed.replace(/^not\s+/i, "")).then(seekIn, notifyFailure);
    else if (typed) seekIn();
    box.value = "";
  };
  return (
    <TextBox
      class="filter-box"
      label="Filter"
      value=""
      placeholder={`Filter: ${example} contains …`}
      hint={`${SYNTAX} Words alone are sought in ${example}.\n\nColumns: ${fields.map((field) => field.name).join(", ")}`}
      onCommit={add}
    />
  );
}

export function ColumnChooser({
  fields,
  columns,
  onChange,
}: {
  fields: Field[];
  columns: string[];
  onChange: (columns: string[]) => void;
}) {
  const actions = [...new Set([...fields.map((field) => field.name), ...columns])].map((name) => ({
    label: columnTitle(name),
    hint: fields.find((field) => field.name === name)?.description,
    checked: columns.includes(name),
    run: () => onChange(toggled(columns, name)),
  }));
  return (
    <Button icon="columns" kind="quiet" onClick={(event) => openMenu(event, [actions])}>
      Columns
    </Button>
  );
}

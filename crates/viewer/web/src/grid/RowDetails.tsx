import { readingUnit, variesInUnit } from "../model/counters";
import { columnTitle, formatCell, formatMember, frameRuns, numbersIn } from "../model/format";
import { timeAt } from "../model/range";
import { type Row, fieldInRole, hasField } from "../model/table";
import { showChain, showWait } from "../state/navigate";
import { update } from "../state/store";
import { Button } from "../ui/controls";
import type { Action } from "../ui/Menu";
import { copy } from "../ui/output";
import { FrameName, declaredMembers } from "./cells";

export function rowActions(row: Row): Action[] {
  const range = row.range();
  if (!range || range[1] <= range[0]) return [];
  const select = { label: "Select its time", run: () => update({ selection: range }) };
  const isWait = ["waker_tid", "holder_tid"].some((name) => hasField(row.fields, name));
  const tid = row.number("tid");
  const walk = () => (tid === null ? showChain(null, range) : showWait(tid, timeAt(range, 0.5), range));
  return isWait ? [{ label: "Walk the wait chain", run: walk }, select] : [select];
}

/** `frames` has the outermost first, and shows with the innermost first, as a debugger would. */
export function StackList({ title, frames }: { title: string; frames: string[] }) {
  return (
    <section>
      <header>
        <h3>{title}</h3>
        <Button icon="copy" hint="Copy the stack" onClick={() => copy(frames.toReversed().join("\n"))} />
      </header>
      <ol class="stack-list" aria-label={title}>
        {frameRuns(frames).map(({ name, count }, index) => (
          <li key={index} class="clipped">
            <FrameName name={name} />
            {count > 1 && <span class="muted"> × {count}</span>}
          </li>
        ))}
      </ol>
    </section>
  );
}

interface Props {
  row: Row;
  onColumn?: (name: string) => void;
  onZoom?: () => void;
  onClose: () => void;
}

export function RowDetails({ row, onColumn, onZoom, onClose }: Props) {
  const filled = row.fields
    .map((field) => ({ field, cell: row.cell(field.name) }))
    .filter(({ cell }) => cell !== null);
  const members = filled.flatMap(({ field, cell }) =>
    field.kind === "json" && typeof cell === "object" ? Object.entries(cell ?? {}) : [],
  );
  // A column that was made of a member only repeats it.
  const scalars = filled.filter(
    ({ field, cell }) => typeof cell !== "object" && !(field.kind === "mixed" && members.length > 0),
  );
  const holder = fieldInRole(row.fields, "event_fields");
  const columnFor = (member: string) => {
    const isTaken = row.fields.some(({ name, kind }) => name === member && kind !== "mixed");
    return isTaken && holder ? `${holder.name}.${member}` : member;
  };
  const actions = [
    ...(onZoom && row.range() ? [{ label: "Zoom to it", run: onZoom }] : []),
    ...rowActions(row),
  ];
  return (
    <aside class="details" aria-label="Details">
      <header>
        <h3>Details</h3>
        <Button icon="close" hint="Close the details" onClick={onClose} />
      </header>
      {actions.length > 0 && (
        <div class="actions">
          {actions.map(({ label, run }) => (
            <Button key={label} onClick={run}>
              {label}
            </Button>
          ))}
        </div>
      )}
      <dl>
        {scalars.map(({ field, cell }) => (
          <div key={field.name}>
            <dt class="clipped" data-hint={field.description}>
              {columnTitle(field.name)}
            </dt>
            <dd>{formatCell(cell, variesInUnit(field) ? numbersIn(readingUnit(row)) : field)}</dd>
          </div>
        ))}
        {members.map(([name, value]) => (
          <div key={name}>
            <dt class="clipped">{formatMember(name, value, declaredMembers(row))[0]}</dt>
            <dd>{formatMember(name, value, declaredMembers(row))[1]}</dd>
            {onColumn && (
              <Button
                icon="columns"
                hint={`Show ${name} as a column`}
                onClick={() => onColumn(columnFor(name))}
              />
            )}
          </div>
        ))}
      </dl>
      {filled.map(
        ({ field, cell }) =>
          field.kind === "stack" &&
          Array.isArray(cell) && <StackList key={field.name} title={columnTitle(field.name)} frames={cell} />,
      )}
    </aside>
  );
}

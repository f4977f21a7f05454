// The columns that the stack window's tables share.

import { useState } from "preact/hooks";
import type { StackInfo, StackQuery } from "../api/parts";
import type { Table } from "../api/types";
import { Bar, FrameName, fieldColumn } from "../grid/cells";
import type { Column } from "../grid/Grid";
import { formatCell, formatPercent, signed } from "../model/format";
import { whenLevel } from "../model/patterns";
import { type Range, clamp, ordered, timeAt } from "../model/range";
import { type Row, rowsOf } from "../model/table";
import { update } from "../state/store";
import { drag } from "../ui/hooks";

function barsOf(text: string): string {
  const levels = text.split("").map((character) => Math.abs(whenLevel(character)));
  const peak = Math.max(1, ...levels);
  return levels
    .map((level, index) => (level > 0 ? `M${index} 1v${-Math.max(0.1, level / peak)}h.8V1z` : ""))
    .join("");
}

/** The cost over a set's traces, as bars. */
function Which({ text }: { text: string }) {
  return (
    <svg
      class="when which"
      viewBox={`0 0 ${text.length} 1`}
      preserveAspectRatio="none"
      role="img"
      aria-label={text}
    >
      <path d={barsOf(text)} />
    </svg>
  );
}

/** The cost over time, as bars. Dragging across them selects that time. */
function When({ text, range }: { text: string; range: Range }) {
  const [dragged, setDragged] = useState<Range | null>(null);

  const onPointerDown = (down: PointerEvent) => {
    if (down.button !== 0) return;
    const box = (down.currentTarget as Element).getBoundingClientRect();
    const bucket = ({ clientX }: PointerEvent) =>
      clamp(Math.floor(((clientX - box.left) / box.width) * text.length), 0, text.length - 1);
    const covered = (event: PointerEvent): Range => [
      Math.min(bucket(down), bucket(event)),
      Math.max(bucket(down), bucket(event)) + 1,
    ];
    drag(
      (event) => setDragged(covered(event)),
      (event) => {
        setDragged(null);
        const [from = 0, to = 0] = covered(event).map((edge) =>
          Math.max(0, timeAt(range, edge / text.length)),
        );
        if (Math.abs(event.clientX - down.clientX) > 3) update({ selection: ordered(from, to) });
      },
    );
  };
  return (
    <svg
      class="when"
      viewBox={`0 0 ${text.length} 1`}
      preserveAspectRatio="none"
      onPointerDown={onPointerDown}
    >
      <path d={barsOf(text)} />
      {dragged && <rect x={dragged[0]} width={dragged[1] - dragged[0]} height={1} />}
    </svg>
  );
}

export function stackColumns(
  { diff }: StackQuery,
  table: (Table & StackInfo) | undefined,
  names: string[],
  name?: Partial<Column<Row>>,
): Column<Row>[] {
  if (!table) return [];
  const sample = rowsOf(table);
  const hasWhich = table.fields.some((field) => field.name === "which");
  return names.flatMap((wanted): Column<Row> | [] => {
    const id = wanted === "when" && hasWhich ? "which" : wanted;
    const field = table.fields.find((each) => each.name === id);
    if (!field) return [];
    const column = { ...fieldColumn(field, sample), narrowest: undefined };
    if (id === "name")
      return {
        ...column,
        width: 220,
        grows: true,
        render: (row) => <FrameName name={row.text(id)} />,
        ...name,
      };
    if (id === "which") {
      if (!sample.some((row) => row.text(id))) return [];
      const hint =
        "Inc in each trace, in the set's order; past 32 traces, a bar averages a run of them. A full bar is half of the largest, or the row's peak.";
      return {
        ...column,
        hint,
        width: 176,
        isSortable: false,
        render: (row) => <Which text={row.text(id)} />,
      };
    }
    if (id === "when") {
      if (!sample.some((row) => row.text(id))) return [];
      const hint =
        "Inc over the time range; a full bar is one busy thread, or the row's peak. Drag across the bars to select that time.";
      return {
        ...column,
        hint,
        width: 176,
        isSortable: false,
        render: (row) => <When text={row.text(id)} range={table.when_range} />,
      };
    }
    if (field.unit === "percent") {
      const text = (row: Row) => (row.number(id) === null ? "" : formatPercent(row.number(id) ?? 0));
      return {
        ...column,
        width: Math.max(76, column.title.length * 8 + 24),
        text,
        render: (row) => <Bar share={(row.number(id) ?? 0) / 100}>{text(row)}</Bar>,
      };
    }
    const render = (row: Row) =>
      row.number(id) === 0 ? <span class="faint">0</span> : formatCell(row.cell(id), field);
    if (diff && (id === "exc" || id === "inc" || id === "delta")) {
      const change = (row: Row) => {
        const value = row.number(id) ?? 0;
        return (
          <span class={value > 0 ? "grew" : value < 0 ? "shrank" : "faint"}>{signed(column.text(row))}</span>
        );
      };
      return {
        ...column,
        title: id === "delta" ? "Change" : `${column.title} change`,
        width: 112,
        render: change,
      };
    }
    return { ...column, width: Math.max(80, column.width), render };
  });
}

// The columns that a set's tables share.

import type { Table } from "../api/types";
import { FrameName, Path, fieldColumn, widthFor } from "../grid/cells";
import type { Column } from "../grid/Grid";
import { formatCell, signed } from "../model/format";
import { type Row, rowsOf } from "../model/table";

export function setColumns(table: Table | undefined, names: readonly string[]): Column<Row>[] {
  if (!table) return [];
  const sample = rowsOf(table);
  return names.flatMap((id): Column<Row> | [] => {
    const field = table.fields.find(({ name }) => name === id);
    if (!field) return [];
    const column = fieldColumn(field, sample);
    if (id === "trace")
      return {
        ...column,
        width: 220,
        narrowest: 100,
        grows: true,
        render: (row) => <Path text={row.text(id)} />,
      };
    if (id === "name")
      return {
        ...column,
        title: "Function",
        width: 220,
        narrowest: 100,
        grows: true,
        render: (row) => <FrameName name={row.text(id)} />,
      };
    if (field.unit !== "count") return column;
    // An average of large counts has no useful decimals.
    const isLarge = sample.some((row) => Math.abs(row.number(id) ?? 0) >= 100);
    const text = (row: Row) => {
      const value = row.number(id);
      return formatCell(value !== null && isLarge ? Math.round(value) || 0 : value);
    };
    const width = widthFor(Math.max(column.title.length + 1, ...sample.map((row) => text(row).length)));
    return { ...column, text, width, narrowest: width };
  });
}

const isReal = (row: Row) => row.cell("significant") === true;
const tone = (row: Row) => (!isReal(row) ? "muted" : (row.number("change") ?? 0) > 0 ? "grew" : "shrank");
const verdictOf = (row: Row) =>
  row.cell("needs_more_runs") === true
    ? "Needs more runs"
    : { muted: "Within noise", grew: "Costs more", shrank: "Costs less" }[tone(row)];

function decorated(column: Column<Row>): Column<Row> {
  const toned = (text: (row: Row) => string, width: number) => ({
    ...column,
    text,
    width,
    narrowest: width,
    render: (row: Row) => <span class={tone(row)}>{text(row)}</span>,
  });
  if (column.id === "significant") return { ...toned(verdictOf, 124), title: "Verdict" };
  // A change must be several times this, so "Noise" beside the verdict would seem to contradict it.
  if (column.id === "noise") return { ...column, title: "Std. error", width: 88, narrowest: 88 };
  if (!column.id.startsWith("change")) return column;
  return toned((row) => signed(column.text(row)), column.width + 4);
}

const CHANGES = ["significant", "name", "measure", "change", "change_percent", "noise", "base", "test"];

export const changeColumns = (table?: Table) => setColumns(table, CHANGES).map(decorated);

export const outlierColumns = (table: Table | undefined, labels: string[]) =>
  setColumns(table, ["trace", ...labels, "name", "measure", "cost", "usual"]);

// The columns that a set's tables share.

import type { Table } from "../api/types";
import { FrameName, Path, fieldColumn, widthFor } from "../grid/cells";
import type { Column } from "../grid/Grid";
import { formatCell } from "../model/format";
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

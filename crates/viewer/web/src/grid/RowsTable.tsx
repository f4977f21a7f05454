// The plain rows of a view, beside the details of the selected one.

import type { Field } from "../api/types";
import { columnTitle } from "../model/format";
import { type Row, fieldInRole, negated, rowsOf } from "../model/table";
import type { Sorting } from "../state/kept";
import { tableScope } from "../state/store";
import type { Sections } from "../ui/Menu";
import { TreeCell, fieldColumn } from "./cells";
import { type Column, Grid } from "./Grid";
import { RowDetails, rowActions } from "./RowDetails";
import { useDetails, useTable } from "./useTable";

interface Props {
  view: string;
  label: string;
  /** Every column of the view; `columns` may also name members of its `fields` column. */
  fields: Field[];
  columns: string[];
  where: string[];
  sorting: Sorting;
  onFilter: (condition: string) => void;
  onColumn: (name: string) => void;
}

export function RowsTable({ view, label, fields, columns, where, sorting, onFilter, onColumn }: Props) {
  const all = [...new Set([...fields.map((field) => field.name), ...columns])];
  const { data, grid } = useTable("rows", { ...tableScope.value, view, where, columns: all }, sorting);
  const [selected, select] = useDetails(grid.identity);

  const sample = data ? rowsOf(data) : [];
  const shown = columns.flatMap(
    (name) => (data?.fields ?? fields).find((field) => field.name === name) ?? [],
  );
  // Rows in their own order may form a tree, which the first text of each shows.
  const depth = grid.sort ? undefined : fieldInRole(fields, "depth");
  const indented = shown.find(({ kind }) => kind === "text");
  const column = (field: Field): Column<Row> => {
    const plain = fieldColumn(field, sample);
    if (!depth || field !== indented) return plain;
    return {
      ...plain,
      width: 300,
      narrowest: undefined,
      render: (row) => <TreeCell depth={row.number(depth.name) ?? 0}>{plain.text(row)}</TreeCell>,
    };
  };
  const filters = (row: Row, column: string) => {
    const cell = row.cell(column);
    if (typeof cell === "object") return [];
    const condition = typeof cell === "string" ? `${column} is "${cell}"` : `${column} = ${String(cell)}`;
    return [
      { label: `Filter to this ${columnTitle(column)}`, run: () => onFilter(condition) },
      { label: `Filter out this ${columnTitle(column)}`, run: () => onFilter(negated(condition)) },
    ];
  };
  // The keyboard is on a row, and on none of its cells.
  const menu = (row: Row, _: Row[], column?: string): Sections => [
    rowActions(row),
    (column === undefined ? columns : [column]).flatMap((each) => filters(row, each)),
  ];

  return (
    <div class="beside">
      <Grid
        label={label}
        columns={shown.map((field) => ({ ...column(field), isDraggable: true }))}
        {...grid}
        menu={menu}
        onSelect={select}
      />
      {selected && <RowDetails row={selected} onColumn={onColumn} onClose={() => select(null)} />}
    </div>
  );
}

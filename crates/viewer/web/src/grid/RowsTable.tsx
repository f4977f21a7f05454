// The plain rows of a view, beside the details of the selected one.

import { useQuery } from "../api/useQuery";
import type { Field, Sort } from "../api/types";
import { columnTitle } from "../model/format";
import { type Row, fieldInRole, negated, rowAt, rowsOf } from "../model/table";
import { tableScope } from "../state/store";
import { useKeyedState } from "../ui/hooks";
import type { Sections } from "../ui/Menu";
import { TreeCell, fieldColumn } from "./cells";
import { type Column, Grid } from "./Grid";
import { RowDetails, rowActions } from "./RowDetails";
import { usePage } from "./usePage";

interface Props {
  view: string;
  label: string;
  /** Every column of the view; `columns` may also name members of its `fields` column. */
  fields: Field[];
  columns: string[];
  where: string[];
  sort: Sort | null;
  onSort: (sort: Sort) => void;
  onFilter: (condition: string) => void;
  onColumn: (name: string) => void;
  onSelect?: (row: Row | null) => void;
}

export function RowsTable({
  view,
  label,
  fields,
  columns,
  where,
  sort,
  onSort,
  onFilter,
  onColumn,
  onSelect,
}: Props) {
  const { page, onScroll } = usePage();
  const question = { ...tableScope.value, view, where, sort: sort ?? undefined };
  const all = [...new Set([...fields.map((field) => field.name), ...columns])];
  const { data, asked, error, loading } = useQuery("rows", { ...question, ...page, columns: all });
  const identity = JSON.stringify(question);
  const [selected, setSelected] = useKeyedState<Row | null>(identity, null);
  const select = (row: Row | null) => {
    setSelected(row);
    onSelect?.(row);
  };

  const sample = data ? rowsOf(data) : [];
  const shown = columns.flatMap(
    (name) => (data?.fields ?? fields).find((field) => field.name === name) ?? [],
  );
  // Rows in their own order may form a tree, which the first text of each shows.
  const depth = sort ? undefined : fieldInRole(fields, "depth");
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
  const menu = (row: Row, _: Row[], column = ""): Sections => {
    const cell = row.cell(column);
    const condition =
      typeof cell === "object"
        ? null
        : `${column} = ${typeof cell === "string" ? `"${cell}"` : String(cell)}`;
    const name = columnTitle(column);
    return [
      rowActions(row),
      condition === null
        ? []
        : [
            { label: `Filter to this ${name}`, run: () => onFilter(condition) },
            { label: `Filter out this ${name}`, run: () => onFilter(negated(condition)) },
          ],
    ];
  };

  return (
    <div class="beside">
      <Grid
        label={label}
        columns={shown.map((field) => ({ ...column(field), isDraggable: true }))}
        count={data?.total}
        row={(index) => rowAt(data, asked?.offset, index)}
        {...{ loading, error, sort, onSort, onScroll, identity, menu }}
        onSelect={select}
      />
      {selected && <RowDetails row={selected} onColumn={onColumn} onClose={() => select(null)} />}
    </div>
  );
}

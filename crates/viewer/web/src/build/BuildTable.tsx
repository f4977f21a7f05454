// One of the build's reports, or the comparison of two builds.

import { useEffect } from "preact/hooks";
import type { Field, TableView } from "../api/types";
import { Bar, fieldColumn } from "../grid/cells";
import { type Column, Grid } from "../grid/Grid";
import { rowActions } from "../grid/RowDetails";
import { useTable } from "../grid/useTable";
import { formatTime, signed } from "../model/format";
import { CLOCK_FROM_NS } from "../model/range";
import { type Row, rowsOf } from "../model/table";
import { useSort } from "../state/kept";
import { layout, trace, wholeRange } from "../state/store";
import { buildScope, pickedRow } from "./query";

const MILLISECOND_NS = 1e6;
const SIGN_PX = 10;
const COMPARED = [
  "section",
  "name",
  "target",
  "change_ns",
  "base_ns",
  "test_ns",
  "cpu_change_ns",
  "base_cpu_ns",
  "test_cpu_ns",
  "base_count",
  "test_count",
  "command_line",
];

function column(field: Field, sample: Row[]): Column<Row> {
  const plain = fieldColumn(field, sample);
  const value = (row: Row) => row.number(field.name) ?? 0;
  if (field.unit === "percent")
    return {
      ...plain,
      width: 110,
      narrowest: undefined,
      render: (row) => <Bar share={value(row) / 100}>{plain.text(row)}</Bar>,
    };
  if (field.unit === "time")
    return {
      ...plain,
      text: (row) => formatTime(value(row), MILLISECOND_NS, wholeRange.value[1] >= CLOCK_FROM_NS),
    };
  if (!field.name.endsWith("change_ns")) return plain;
  const text = (row: Row) => signed(plain.text(row));
  const tone = (row: Row) => (value(row) > 0 ? "grew" : value(row) < 0 ? "shrank" : "");
  const width = plain.width + SIGN_PX;
  return {
    ...plain,
    text,
    width,
    narrowest: width,
    render: (row) => <span class={tone(row)}>{text(row)}</span>,
  };
}

interface Props {
  /** Without one, the two traces are compared. */
  view?: TableView;
  where: string[];
  onZoom: (row: Row) => void;
}

export function BuildTable({ view, where, onZoom }: Props) {
  const { processes } = layout.value;
  // A range or a pid of one night means nothing in the other.
  const question = view ? { ...buildScope.value, view: view.name } : { processes, pids_of: trace.value };
  const sorting = useSort(view?.name ?? "builds");
  const { data, grid } = useTable(view ? "rows" : "build_compare", { ...question, where }, sorting);
  const filters = JSON.stringify([where, processes]);
  useEffect(() => () => void (pickedRow.value = null), [filters]);

  const sample = data ? rowsOf(data) : [];
  const columns = (view?.main_columns ?? COMPARED)
    .flatMap((name) => (data ?? view)?.fields.find((field) => field.name === name) ?? [])
    .map((field) => column(field, sample));
  return (
    <Grid
      label={view?.title ?? "Comparison"}
      {...grid}
      empty={where.length > 0 ? undefined : "There are none in this range."}
      isCurrent={(row) => row.cells === pickedRow.value?.cells}
      onSelect={(row) => (pickedRow.value = row)}
      onActivate={onZoom}
      menu={(row) => [
        [
          row.range() !== null && { label: "Zoom to it", aside: "Enter", run: () => onZoom(row) },
          ...rowActions(row),
        ],
      ]}
      columns={columns}
    />
  );
}

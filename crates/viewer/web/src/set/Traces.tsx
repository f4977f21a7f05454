// A set's traces, with their labels and totals. Those that are ticked are the stack window's.

import { useState } from "preact/hooks";
import type { Sort } from "../api/types";
import { useQuery } from "../api/useQuery";
import { Bar } from "../grid/cells";
import { withCondition } from "../grid/Filters";
import { type Column, Grid } from "../grid/Grid";
import { usePage } from "../grid/usePage";
import { formatCell, numbersIn } from "../model/format";
import { type Row, negated, rowAt, rowsOf, toggled } from "../model/table";
import { landmark, layout, trace } from "../state/store";
import type { Sections } from "../ui/Menu";
import { setColumns } from "./columns";
import { type Groups, LABELS, costUnit, labelled, namedGroups, showStacksWhere, updateSet } from "./query";

const totalsQuery = () =>
  `select scenario, trace, build, host, date, sum(weight) as total from ${landmark("set_costs")} group by scenario`;
const HINTS: Record<string, string> = {
  trace: "The file, or the scenario's name.",
  build: "The build that it ran.",
  host: "The machine that it ran on.",
  date: "The day that it ran.",
};

const numberOf = (row: Row) => row.number("scenario") ?? 0;

export function Traces({ groups }: { groups: Groups }) {
  const { where, ticked } = layout.value.set;
  const [sort, setSort] = useState<Sort | null>(null);
  const { page, onScroll } = usePage();
  const all = { trace: trace.value, query: totalsQuery(), where };
  const question = { ...all, sort: sort ?? undefined };
  const { data, asked, error, loading } = useQuery("sql", { ...question, ...page });
  const costliest = useQuery("sql", { ...all, sort: { column: "total", descending: true }, limit: 1 }).data;
  const largest = (costliest && rowsOf(costliest)[0]?.number("total")) ?? Infinity;

  const toggle = (row: Row) => updateSet({ ticked: toggled(ticked, numberOf(row)) }, true);
  const tick: Column<Row> = {
    id: "scenario",
    title: "No.",
    hint: "Its place in the set. Tick traces, or press Space, to limit the stack window to them.",
    width: 68,
    isSortable: true,
    text: (row) => String(numberOf(row)),
    render: (row) => (
      <label class="tick" onDblClick={(event) => event.stopPropagation()}>
        <input
          type="checkbox"
          tabIndex={-1}
          checked={ticked.includes(numberOf(row))}
          onChange={() => toggle(row)}
        />
        {numberOf(row)}
      </label>
    ),
  };
  const cost = (row: Row) => formatCell(row.cell("total"), numbersIn(costUnit(groups)));
  const total: Column<Row> = {
    id: "total",
    title: "Total",
    hint: "The cost of all its stacks.",
    width: 100,
    isNumeric: true,
    isSortable: true,
    text: cost,
    render: (row) => <Bar share={(row.number("total") ?? 0) / largest}>{cost(row)}</Bar>,
  };
  const labels = LABELS.filter((label) => namedGroups(groups, label).length > 0);
  const named = setColumns(data, ["trace", ...labels]).map((each) => ({
    ...each,
    hint: HINTS[each.id] ?? "",
  }));

  const open = (row: Row) => showStacksWhere(`scenario = ${numberOf(row)}`);
  const filter = (condition: string) => updateSet({ where: withCondition(where, condition), ticked: [] });
  const menu = (row: Row, selected: Row[]): Sections => [
    [
      { label: "Open its stacks", aside: "Enter", run: () => open(row) },
      selected.length > 1 && {
        label: `Tick these ${selected.length}`,
        run: () => updateSet({ ticked: [...new Set([...ticked, ...selected.map(numberOf)])] }),
      },
    ],
    [
      ...labels.map((label) => ({
        label: `Filter to this ${label}`,
        run: () => filter(labelled(label, row.text(label))),
      })),
      { label: "Leave this trace out", run: () => filter(negated(`scenario = ${numberOf(row)}`)) },
    ],
  ];
  return (
    <Grid
      label="Traces"
      columns={[tick, ...named, total]}
      count={data?.total}
      row={(index) => rowAt(data, asked?.offset, index)}
      identity={JSON.stringify(question)}
      empty="No trace matches the filters."
      onSort={setSort}
      onActivate={open}
      onKey={(key, row) => {
        if (key === " ") toggle(row);
        return key === " ";
      }}
      {...{ error, loading, sort, onScroll, menu }}
    />
  );
}

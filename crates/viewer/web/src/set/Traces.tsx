// A set's traces, with their labels and totals. Those that are ticked are the stack window's.

import { useQuery } from "../api/useQuery";
import { Bar } from "../grid/cells";
import { withCondition } from "../grid/Filters";
import { type Column, Grid } from "../grid/Grid";
import { useTable } from "../grid/useTable";
import { formatCell, numbersIn } from "../model/format";
import { type Row, negated, rowsOf, toggled } from "../model/table";
import { useSort } from "../state/kept";
import { landmark, layout, trace } from "../state/store";
import type { Sections } from "../ui/Menu";
import { setColumns } from "./columns";
import { type Groups, LABELS, costUnit, labelled, namedGroups, showStacksWhere, updateSet } from "./query";

const IN_ORDER = { column: "scenario", descending: false };
const HINTS: Record<string, string> = {
  trace: "The file, or the scenario's name.",
  build: "The build that it ran.",
  host: "The machine that it ran on.",
  date: "The day that it ran.",
};

const numberOf = (row: Row) => row.number("scenario") ?? 0;

export function Traces({ groups }: { groups: Groups }) {
  const { where, ticked } = layout.value.set;
  const [sort, onSort] = useSort("traces");
  const by = ["scenario", "trace", ...LABELS];
  const all = { trace: trace.value, view: landmark("set_costs"), by, measures: ["weight"], where };
  const { data, grid } = useTable("groups", all, [sort ?? IN_ORDER, onSort]);
  const costliest = useQuery("groups", {
    ...all,
    sort: { column: "weight", descending: true },
    limit: 1,
  }).data;
  const largest = (costliest && rowsOf(costliest)[0]?.number("weight")) ?? Infinity;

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
  const cost = (row: Row) => formatCell(row.cell("weight"), numbersIn(costUnit(groups)));
  const total: Column<Row> = {
    id: "weight",
    title: "Total",
    hint: "The cost of all its stacks.",
    width: 100,
    isNumeric: true,
    isSortable: true,
    text: cost,
    render: (row) => <Bar share={(row.number("weight") ?? 0) / largest}>{cost(row)}</Bar>,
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
      empty="No trace matches the filters."
      onActivate={open}
      onKey={(key, row) => {
        if (key === " ") toggle(row);
        return key === " ";
      }}
      menu={menu}
      {...grid}
    />
  );
}

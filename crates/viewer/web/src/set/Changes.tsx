// Two labelled groups of traces, function by function, and which changes exceed the noise.

import { useQuery } from "../api/useQuery";
import { Grid } from "../grid/Grid";
import { useTable } from "../grid/useTable";
import { columnTitle, plural } from "../model/format";
import { type Row, rowsOf } from "../model/table";
import { useSort } from "../state/kept";
import { layout } from "../state/store";
import { Select } from "../ui/controls";
import { Placeholder, Prose } from "../ui/messages";
import { changeColumns } from "./columns";
import { type Groups, type Label, labelled, setScope, showTrend, updateSet, varyingLabels } from "./query";

const UNLABELLED =
  "These traces have the same build, host and date, so there are no groups to compare. `tracewell fleet import` labels them.";

function Difference({ base, test }: { base: string; test: string }) {
  const groups = { ...setScope(), base: [base], test: [test] };
  const { data, grid } = useTable("fleet_difference", groups, useSort("changes"));
  const those = (condition: string) =>
    data ? { ...groups, where: [condition, "name != ROOT"], limit: 1 } : null;
  const real = useQuery("fleet_difference", those("significant = true")).data;
  const likely = useQuery("fleet_difference", those("needs_more_runs = true")).data?.total;
  const open = (row: Row) => showTrend(row.text("name"));
  return (
    <>
      <Grid
        label="Changes"
        columns={changeColumns(data)}
        onActivate={open}
        menu={(row) => [[{ label: "Show its trend", aside: "Enter", run: () => open(row) }]]}
        {...grid}
      />
      <footer class="status" aria-label="Totals">
        {data && real && (
          <span>
            <b>{real.total || "None"}</b> of {plural(data.total - 1, "function")} changed by more than the
            noise from run to run{!!likely && `; more runs are needed to judge ${likely}`}
          </span>
        )}
      </footer>
    </>
  );
}

export function Changes({ groups }: { groups: Groups }) {
  const { set } = layout.value;
  const labels = varyingLabels(groups);
  const by: Label | undefined = labels.find((label) => label === set.by) ?? labels[0];
  if (!by)
    return (
      <Placeholder>
        <span>
          <Prose text={UNLABELLED} />
        </span>
      </Placeholder>
    );
  const choices = rowsOf(groups[by]).map((row) => ({
    value: labelled(by, row.text(by)),
    label: `${row.text(by) || "(none)"} (${plural(row.number("traces") ?? 0, "trace")})`,
  }));
  // At first the latest is compared with the one before it.
  const chosen = (wanted: string, usual: number) =>
    (choices.find(({ value }) => value === wanted) ?? choices.at(usual))?.value ?? "";
  const [base, test] = [chosen(set.base, -2), chosen(set.test, -1)];
  return (
    <>
      <div class="toolbar groups">
        <Select
          label="Compare by"
          choices={labels.map((value) => ({ value, label: columnTitle(value) }))}
          value={by}
          onChange={(next) => updateSet({ by: next })}
        />
        <Select label="Base" choices={choices} value={base} onChange={(next) => updateSet({ base: next })} />
        <Select label="Test" choices={choices} value={test} onChange={(next) => updateSet({ test: next })} />
      </div>
      <Difference base={base} test={test} />
    </>
  );
}

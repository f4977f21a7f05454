// Two labelled groups of traces, function by function, and which changes exceed the noise.

import { useState } from "preact/hooks";
import type { Sort } from "../api/types";
import { useQuery } from "../api/useQuery";
import { type Column, Grid } from "../grid/Grid";
import { usePage } from "../grid/usePage";
import { columnTitle, plural, signed } from "../model/format";
import { type Row, rowAt, rowsOf } from "../model/table";
import { layout } from "../state/store";
import { Select } from "../ui/controls";
import { Placeholder, Prose } from "../ui/messages";
import { setColumns } from "./columns";
import { type Groups, type Label, labelled, setScope, showTrend, updateSet, varyingLabels } from "./query";

const UNLABELLED =
  "These traces have the same build, host and date, so there are no groups to compare. `tracewell fleet import` labels them.";

const isReal = (row: Row) => row.cell("significant") === true;
const tone = (row: Row) => (!isReal(row) ? "muted" : (row.number("change") ?? 0) > 0 ? "grew" : "shrank");
const verdictOf = (row: Row) =>
  ({ muted: "Within noise", grew: "Costs more", shrank: "Costs less" })[tone(row)];

function decorated(column: Column<Row>): Column<Row> {
  const toned = (text: (row: Row) => string, width: number) => ({
    ...column,
    text,
    width,
    narrowest: width,
    render: (row: Row) => <span class={tone(row)}>{text(row)}</span>,
  });
  if (column.id === "significant") return { ...toned(verdictOf, 100), title: "Verdict" };
  // A change must be several times this, so "Noise" beside the verdict would seem to contradict it.
  if (column.id === "noise") return { ...column, title: "Std. error", width: 88, narrowest: 88 };
  if (!column.id.startsWith("change")) return column;
  return toned((row) => signed(column.text(row)), column.width + 4);
}

function Difference({ base, test }: { base: string; test: string }) {
  const [sort, setSort] = useState<Sort | null>(null);
  const { page, onScroll } = usePage();
  const groups = { ...setScope(), base: [base], test: [test] };
  const question = { ...groups, sort: sort ?? undefined };
  const { data, asked, error, loading } = useQuery("fleet_difference", { ...question, ...page });
  const real = useQuery(
    "fleet_difference",
    data ? { ...groups, where: ["significant = true", "name != ROOT"], limit: 1 } : null,
  ).data;
  const open = (row: Row) => showTrend(row.text("name"));
  return (
    <>
      <Grid
        label="Changes"
        columns={setColumns(data, [
          "significant",
          "name",
          "change",
          "change_percent",
          "noise",
          "base",
          "test",
        ]).map(decorated)}
        count={data?.total}
        row={(index) => rowAt(data, asked?.offset, index)}
        identity={JSON.stringify(question)}
        onSort={setSort}
        onActivate={open}
        menu={(row) => [[{ label: "Show its trend", aside: "Enter", run: () => open(row) }]]}
        {...{ error, loading, sort, onScroll }}
      />
      <footer class="status" aria-label="Totals">
        {data && real && (
          <span>
            <b>{real.total || "None"}</b> of {plural(data.total - 1, "function")} changed by more than the
            noise from run to run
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

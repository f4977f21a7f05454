// One function's cost across builds, hosts, days or traces.

import { ask } from "../api/client";
import { useQuery } from "../api/useQuery";
import { Grid } from "../grid/Grid";
import { columnTitle, formatCount, formatPercent } from "../model/format";
import { type Row, rowsOf } from "../model/table";
import { landmark, layout, trace } from "../state/store";
import { Button, Tabs, TextBox } from "../ui/controls";
import { useKeyedState } from "../ui/hooks";
import { openMenu } from "../ui/Menu";
import { Caveat, Pending } from "../ui/messages";
import { notifyFailure } from "../ui/output";
import { setColumns } from "./columns";
import {
  type Groups,
  MOST_ROWS,
  costUnit,
  labelled,
  setScope,
  showStacksWhere,
  showTrend,
  updateSet,
  varyingLabels,
} from "./query";
import { TrendChart } from "./TrendChart";

const LISTED_FUNCTIONS = 200;

function chooseFunction(event: MouseEvent): void {
  const { where } = layout.value.set;
  ask("stack_table", {
    trace: trace.value,
    source: landmark("set_costs"),
    where,
    shape: "by-name",
    limit: LISTED_FUNCTIONS,
  }).then((table) => {
    const functions = rowsOf(table).map((row) => ({
      label: row.text("name"),
      aside: formatPercent(row.number("exc_percent") ?? 0),
      run: () => showTrend(row.text("name")),
    }));
    openMenu(event, [[{ label: "The whole cost", run: () => showTrend("") }], functions]);
  }, notifyFailure);
}

export function Trend({ groups }: { groups: Groups }) {
  const { focus, by: wanted } = layout.value.set;
  const labels = [...varyingLabels(groups), "trace"];
  const by = labels.find((label) => label === wanted) ?? labels[0] ?? "trace";
  const question = { ...setScope(), by, focus: focus || undefined, limit: MOST_ROWS };
  const { data, asked, error, loading } = useQuery("fleet_trend", question);
  const shown = asked?.by ?? by;
  const [current, setCurrent] = useKeyedState<string | null>(shown, null);
  const [jump, setJump] = useKeyedState<{ index: number } | null>(shown, null);

  const rows = data ? rowsOf(data) : [];
  const labelOf = (row: Row) => row.text(shown) || "(none)";
  const points = rows.map((row) => ({
    label: labelOf(row),
    mean: row.number("inc") ?? 0,
    spread: row.number("spread") ?? 0,
  }));
  const figures = [
    ...(shown === "trace" ? ["inc"] : ["traces", "inc", "spread"]),
    ...(asked?.focus ? ["exc", "inc_percent"] : []),
  ];
  const columns = setColumns(data, [shown, ...figures]).map((column) => ({
    ...column,
    isSortable: false,
    width: Math.max(100, column.width),
    ...(column.id === shown && { text: labelOf }),
  }));
  const open = (row: Row) => showStacksWhere(labelled(shown, row.text(shown)));
  return (
    <>
      <div class="toolbar">
        <label class="labelled spread">
          <span>Function</span>
          <TextBox
            class="spread"
            label="Function"
            value={focus}
            placeholder="The whole cost"
            hint="A function's name, or enough of it."
            onCommit={(text) => updateSet({ focus: text.trim() })}
          />
        </label>
        <Button icon="down" hint="Choose from the costliest functions" onClick={chooseFunction} />
        <Tabs
          kind="segments"
          label="Across"
          choices={labels.map((value) => ({ value, label: columnTitle(value) }))}
          value={by}
          onChange={(next) => updateSet({ by: next })}
        />
      </div>
      {data && data.total > rows.length && (
        <Caveat>
          These are the first {formatCount(rows.length)} of {formatCount(data.total)}. Filter the traces to
          see the others.
        </Caveat>
      )}
      {data ? (
        <>
          <TrendChart
            points={points}
            unit={costUnit(groups)}
            isOrdered={shown === "build" || shown === "date"}
            current={current}
            onPick={(index) => setJump({ index })}
          />
          <Grid
            label="Trend"
            count={rows.length}
            row={(index) => rows[index]}
            identity={shown}
            empty="No trace matches the filters."
            onSelect={(row) => setCurrent(labelOf(row))}
            onActivate={open}
            menu={(row) => [[{ label: "Open its stacks", aside: "Enter", run: () => open(row) }]]}
            origin={{ route: "fleet_trend", request: question }}
            {...{ columns, error, loading, jump }}
          />
        </>
      ) : (
        <Pending error={error} />
      )}
    </>
  );
}

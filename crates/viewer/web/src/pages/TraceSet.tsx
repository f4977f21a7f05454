// A set of traces, beside what they show together. It takes the overview's place.

import { useQuery } from "../api/useQuery";
import { FilterBox } from "../grid/Filters";
import { formatCount } from "../model/format";
import { rowsOf } from "../model/table";
import { Changes } from "../set/Changes";
import { ChosenChips } from "../set/ChosenChips";
import { Outliers } from "../set/Outliers";
import { type Groups, LABELS, namedGroups, setScope, updateSet, useGroups } from "../set/query";
import { Traces } from "../set/Traces";
import { Trend } from "../set/Trend";
import { showStacks } from "../state/navigate";
import { landmarkView, layout, notes, summary, trace } from "../state/store";
import { Button, Tabs } from "../ui/controls";
import { Caveat, Pending, Prose } from "../ui/messages";
import { notify } from "../ui/Toast";

function Figures({ groups }: { groups: Groups }) {
  const figures = {
    Traces: rowsOf(groups.date).reduce((sum, row) => sum + (row.number("traces") ?? 0), 0),
    Builds: namedGroups(groups, "build").length,
    Hosts: namedGroups(groups, "host").length,
    Days: namedGroups(groups, "date").length,
  };
  return (
    <dl class="figures">
      {Object.entries(figures).map(
        ([name, count]) =>
          count > 0 && (
            <div key={name} data-figure={name}>
              <dt>{name}</dt>
              <dd>{formatCount(count)}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

function Reports({ groups }: { groups: Groups }) {
  const outliers = useQuery("fleet_outliers", { ...setScope(), limit: 1 }, true).data?.total;
  const tabs = [
    {
      value: "trend",
      label: "Trend",
      hint: "A function's cost across builds, hosts or days.",
      Report: Trend,
    },
    {
      value: "changes",
      label: "Changes",
      hint: "What changed between two groups of traces?",
      Report: Changes,
    },
    {
      value: "outliers",
      label: outliers ? `Outliers (${formatCount(outliers)})` : "Outliers",
      Report: Outliers,
    },
  ];
  const { value = "trend", Report = Trend } = tabs.find(({ value }) => value === layout.value.set.tab) ?? {};
  return (
    <div class="stacked side reports">
      <div class="toolbar tab-bar">
        <Tabs label="Set reports" choices={tabs} value={value} onChange={(tab) => updateSet({ tab })} />
      </div>
      <Report groups={groups} />
    </div>
  );
}

const FILTERED: string[] = ["trace", ...LABELS, "scenario"];

/** A condition on any other column would choose among each trace's stacks, and so change its total. */
function filter(where: string[]): void {
  const columns = where.map((condition) => /^(?:not\s+)?\W*(\w*)/i.exec(condition)?.[1]?.toLowerCase() ?? "");
  const other = columns.find((column) => !FILTERED.includes(column));
  if (other === undefined) updateSet({ where, ticked: [] });
  else notify(`Traces are filtered by ${FILTERED.join(", ")}, and not by ${other}.`);
}

export function TraceSet() {
  const { where, ticked } = layout.value.set;
  const { groups, error } = useGroups();
  const fields = FILTERED.flatMap(
    (name) => landmarkView("set_costs")?.fields.find((field) => field.name === name) ?? [],
  );
  return (
    <div class="page trace-set">
      <header>
        <h1 class="clipped">{summary.value.titles[trace.value]}</h1>
        {groups && <Figures groups={groups} />}
      </header>
      {notes.value && <p class="notes">{notes.value}</p>}
      {summary.value.diagnostics.map(
        ({ name, severity, message, count }) =>
          severity !== "info" && (
            <Caveat key={name}>
              <Prose text={message} /> ({formatCount(count)})
            </Caveat>
          ),
      )}
      <div class="beside">
        <div class="stacked side">
          <div class="toolbar">
            <FilterBox fields={fields} where={where} onChange={filter} />
            <ChosenChips />
            <span class="spread" />
            <Button
              icon="stack"
              kind={ticked.length > 0 ? "primary" : "quiet"}
              hint="Open the ticked traces, or else all that are listed, in the stack window"
              onClick={() => showStacks("", [])}
            >
              Stacks
            </Button>
          </div>
          {groups ? <Traces groups={groups} /> : <Pending error={error} />}
        </div>
        {groups && <Reports groups={groups} />}
      </div>
    </div>
  );
}

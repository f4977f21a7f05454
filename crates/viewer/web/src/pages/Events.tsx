// Records of every kind in time order.

import { useEffect, useState } from "preact/hooks";
import { ask } from "../api/client";
import type { Sort } from "../api/types";
import { useQuery } from "../api/useQuery";
import { Ruler } from "../graphs/Ruler";
import { SeriesGraph } from "../graphs/SeriesGraph";
import { markedRange } from "../graphs/TimeSurface";
import { ColumnChooser, FilterBox, FilterChips, withCondition } from "../grid/Filters";
import { RowsTable } from "../grid/RowsTable";
import { MIXED, formatCell } from "../model/format";
import { fieldInRole, placed, toggled } from "../model/table";
import { INITIAL, type Layout, mainColumns } from "../state/layout";
import { showStacks } from "../state/navigate";
import { landmark, layout, summary, tableScope, trace, update, viewNamed } from "../state/store";
import { Button, Select } from "../ui/controls";
import { openMenu } from "../ui/Menu";
import { Pending } from "../ui/messages";
import { download, notifyFailure } from "../ui/output";

const ALL_COLUMNS = ["time_ns", "process", "tid", "provider", "event", "fields", "stack"];

function EventList({ view: wanted, where, columns: chosen }: Layout["events"]) {
  const name = wanted || landmark("records");
  const view = viewNamed(name);
  const shape = useQuery("rows", view ? null : { trace: trace.value, view: name, limit: 0 });
  const fields = view?.fields ?? shape.data?.fields;
  const columns = chosen ?? (view ? mainColumns(view) : ALL_COLUMNS);
  const [sort, setSort] = useState<Sort | null>(null);
  const change = (changed: Partial<Layout["events"]>) =>
    update({ events: { ...layout.value.events, ...changed } });
  const filter = (condition: string) => change({ where: withCondition(where, condition) });
  useEffect(() => () => void (markedRange.value = null), []);

  // Rows that have an end are lifetimes, and not records.
  const timed = summary.value.views.filter(
    (each) => each.rows > 0 && fieldInRole(each.fields, "start") && !fieldInRole(each.fields, "end"),
  );
  const choices = [
    { value: landmark("records"), label: "All records" },
    ...timed.map((each) => ({ value: each.name, label: each.title })),
  ];
  const chooseEvent = (event: MouseEvent) => {
    ask("pivot", {
      ...tableScope.value,
      view: name,
      where,
      by: ["event"],
      measures: ["count"],
      path: [],
      limit: 5000,
    }).then(
      ({ rows }) =>
        openMenu(event, [
          rows.map((row) => ({
            label: formatCell(row.label, MIXED),
            aside: formatCell(row.values[0]),
            run: () => filter(row.condition),
          })),
        ]),
      notifyFailure,
    );
  };

  return (
    <div class="page">
      <div class="toolbar">
        <Select
          label="Show"
          choices={choices}
          value={name}
          onChange={(next) => change({ ...INITIAL.events, view: next })}
        />
        {fields?.some((field) => field.name === "event") && (
          <Button icon="filter" onClick={chooseEvent}>
            Event type
          </Button>
        )}
        <FilterChips where={where} onChange={(next) => change({ where: next })} />
        <FilterBox fields={fields ?? []} where={where} onChange={(next) => change({ where: next })} />
        <span class="spread" />
        {view?.has_stacks && (
          <Button
            icon="stack"
            kind="quiet"
            hint="Open these rows in the stack window"
            onClick={() => showStacks(name, where)}
          >
            Stacks
          </Button>
        )}
        <ColumnChooser
          fields={fields ?? []}
          columns={columns}
          onChange={(next) => change({ columns: next })}
        />
        <Button
          icon="download"
          hint="Export as CSV"
          onClick={() =>
            download("export", { ...tableScope.value, view: name, where, columns }, `${name}.csv`)
          }
        />
      </div>
      <div class="strip">
        <Ruler />
        <SeriesGraph view={name} split={view ? (view.graph?.by ?? null) : "provider"} top={2} where={where} />
      </div>
      {fields ? (
        <RowsTable
          view={name}
          label="Events"
          {...{ fields, columns, where, sort }}
          onSort={setSort}
          onFilter={filter}
          onColumn={(column) =>
            change({
              columns: columns.includes(column)
                ? toggled(columns, column)
                : placed(
                    columns,
                    column,
                    columns.find((each) => each === fieldInRole(fields, "event_fields")?.name),
                  ),
            })
          }
          onSelect={(row) => (markedRange.value = row?.range() ?? null)}
        />
      ) : (
        <Pending error={shape.error} />
      )}
    </div>
  );
}

export function Events() {
  return <EventList key={layout.value.events.view} {...layout.value.events} />;
}

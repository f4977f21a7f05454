// Records of every kind in time order.

import { ask } from "../api/client";
import { Ruler } from "../graphs/Ruler";
import { SeriesGraph } from "../graphs/SeriesGraph";
import { ColumnChooser, FilterBox, FilterChips, withCondition } from "../grid/Filters";
import { RowsTable } from "../grid/RowsTable";
import { MIXED, formatCell } from "../model/format";
import { fieldInRole, hasField, placed, toggled } from "../model/table";
import { ScopeNotes } from "../panels/Caveats";
import { useLeftSettings, useSort } from "../state/kept";
import { INITIAL, type Layout, mainColumns } from "../state/layout";
import { showStacks } from "../state/navigate";
import { landmark, layout, summary, tableScope, update, viewNamed } from "../state/store";
import { Button, Select } from "../ui/controls";
import { openMenu } from "../ui/Menu";
import { notifyFailure } from "../ui/output";

const ALL_COLUMNS = ["time_ns", "process", "tid", "provider", "event", "fields", "stack"];
/** The columns that say what kind of record one is, and the titles of their lists. */
const KINDS = { event: "Event type", provider: "Provider" };

function EventList({ view: wanted, where, columns: chosen }: Layout["events"]) {
  const name = wanted || landmark("records");
  const view = viewNamed(name);
  const { fields } = view ?? summary.value.records_view;
  const columns = chosen ?? (view ? mainColumns(view) : ALL_COLUMNS);
  const sorting = useSort("events", name);
  const change = (changed: Partial<Layout["events"]>) =>
    update({ events: { ...layout.value.events, ...changed } });
  const { left, leave } = useLeftSettings<Layout["events"]>("event lists");
  const show = (next: string) => {
    change({ ...(left[next] ?? INITIAL.events), view: next });
    leave(name, { view: name, where, columns: chosen });
  };
  const filter = (condition: string) => change({ where: withCondition(where, condition) });

  // Rows that have an end are lifetimes, and not records.
  const timed = summary.value.views.filter(
    (each) => each.rows > 0 && fieldInRole(each.fields, "start") && !fieldInRole(each.fields, "end"),
  );
  const choices = [
    { value: landmark("records"), label: "All records" },
    ...timed.map((each) => ({ value: each.name, label: each.title })),
  ];
  const kinds = Object.entries(KINDS).filter(([column]) => hasField(fields, column));
  const columnFor = async (words: string) => {
    for (const [column] of kinds) {
      const question = { ...tableScope.value, view: name, where: [`${column} contains ${words}`], limit: 0 };
      if ((await ask("rows", question)).total > 0) return column;
    }
    return undefined;
  };
  const choose = (event: MouseEvent, column: string) => {
    ask("pivot", {
      ...tableScope.value,
      view: name,
      where,
      by: [column],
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
        <Select label="Show" choices={choices} value={name} onChange={show} />
        {kinds.map(([column, title]) => (
          <Button key={column} icon="filter" onClick={(event) => choose(event, column)}>
            {title}
          </Button>
        ))}
        <FilterChips where={where} onChange={(next) => change({ where: next })} />
        <FilterBox {...{ fields, where, columnFor }} onChange={(next) => change({ where: next })} />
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
        <ColumnChooser fields={fields} columns={columns} onChange={(next) => change({ columns: next })} />
      </div>
      {view && <ScopeNotes view={view} />}
      <div class="strip">
        <Ruler />
        <SeriesGraph view={name} split={view ? (view.graph?.by ?? null) : "provider"} top={2} where={where} />
      </div>
      <RowsTable
        view={name}
        label="Events"
        {...{ fields, columns, where, sorting }}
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
      />
    </div>
  );
}

export function Events() {
  return <EventList key={layout.value.events.view} {...layout.value.events} />;
}

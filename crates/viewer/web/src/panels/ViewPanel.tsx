// One view on the timeline: its graph over its table.

import type { View } from "../api/types";
import { ThreadStateKey } from "../graphs/Lanes";
import { ViewGraph } from "../graphs/ViewGraph";
import { ColumnChooser, FilterBox, FilterChips, withCondition } from "../grid/Filters";
import { RowsTable } from "../grid/RowsTable";
import { toggled } from "../model/table";
import { type Panel, mainColumns } from "../state/layout";
import { closePanel, showStacks, showView, updatePanel } from "../state/navigate";
import { Button, type Choice, Tabs } from "../ui/controls";
import { EmptyView } from "../ui/messages";
import { Caveats, ScopeNotes } from "./Caveats";
import { Grouping, MeasureChooser } from "./Grouping";
import { PivotTable } from "./PivotTable";

interface Props {
  view: View;
  panel: Panel;
}

function PanelTable({ view, panel }: Props) {
  const { where, columns } = panel;
  const change = (changed: Partial<Panel>) => updatePanel(view.name, changed);
  const isGrouped = panel.shows === "groups";
  return (
    <>
      <div class="toolbar">
        <Grouping view={view} panel={panel} />
        <FilterChips where={where} onChange={(next) => change({ where: next })} />
        <FilterBox
          fields={view.fields}
          main={[...view.default_by, ...mainColumns(view)]}
          where={where}
          onChange={(next) => change({ where: next })}
        />
        {isGrouped ? (
          <MeasureChooser view={view} panel={panel} />
        ) : (
          <ColumnChooser
            fields={view.fields}
            columns={columns}
            onChange={(next) => change({ columns: next })}
          />
        )}
      </div>
      {isGrouped ? (
        <PivotTable view={view} panel={panel} />
      ) : (
        <RowsTable
          view={view.name}
          label={view.title}
          fields={view.fields}
          columns={columns}
          where={where}
          sorting={[panel.rowSort, (rowSort) => change({ rowSort })]}
          onFilter={(condition) => change({ where: withCondition(where, condition) })}
          onColumn={(name) => change({ columns: toggled(columns, name) })}
        />
      )}
    </>
  );
}

/** Without `isFirst`, it cannot be moved or closed. */
export function ViewPanel({ view, panel, isFirst }: Props & { isFirst?: boolean }) {
  const { by, where, selected, shows } = panel;
  const choices: Choice<Panel["shows"]>[] = [
    ...(by.length > 0 ? [{ value: "groups" as const, label: "Groups" }] : []),
    { value: "rows", label: "Rows" },
    ...(view.graph ? [{ value: "graph" as const, label: "Graph only" }] : []),
  ];
  // Series that do not add up stay apart, however the table is grouped.
  const keepsSplit = view.unlike.includes(view.graph?.by ?? "");
  const split = view.fields.find(
    (field) => !keepsSplit && field.name === by[0] && field.kind !== "stack",
  )?.name;

  return (
    <section class={view.empty || shows === "graph" ? "panel" : "panel with-table"} aria-label={view.title}>
      <header>
        <h2>{view.title}</h2>
        <span class="muted clipped spread">{view.question}</span>
        {!view.empty && (
          <>
            {view.graph?.tail && <ThreadStateKey />}
            {shows === "graph" && (
              <FilterChips where={where} onChange={(next) => updatePanel(view.name, { where: next })} />
            )}
            {view.has_stacks && (
              <Button
                icon="stack"
                kind="quiet"
                hint="Open these rows in the stack window"
                onClick={() => showStacks(view.name, where)}
              >
                Stacks
              </Button>
            )}
            {choices.length > 1 && (
              <Tabs
                kind="segments"
                label="Show"
                choices={choices}
                value={shows}
                onChange={(next) => updatePanel(view.name, { shows: next })}
              />
            )}
          </>
        )}
        {isFirst !== undefined && (
          <>
            <Button icon="up" hint="Move to the top" disabled={isFirst} onClick={() => showView(view.name)} />
            <Button icon="close" hint="Close the panel" onClick={() => closePanel(view.name)} />
          </>
        )}
      </header>
      {view.empty ? (
        <EmptyView advice={view.empty} />
      ) : (
        <>
          <Caveats view={view} />
          <ScopeNotes view={view} />
          <ViewGraph
            view={view}
            split={split}
            where={where}
            highlight={selected && shows === "groups" ? { by, path: selected } : undefined}
            onFilter={(condition) => updatePanel(view.name, { where: withCondition(where, condition) })}
          />
          {shows !== "graph" && <PanelTable view={view} panel={panel} />}
        </>
      )}
    </section>
  );
}

// The bar where columns are dragged into grouping order and aggregates are chosen.

import { useState } from "preact/hooks";
import type { Field, View } from "../api/types";
import { COLUMN_DRAG } from "../grid/Header";
import { columnTitle, isQuantity } from "../model/format";
import { fieldInRole, placed, toggled } from "../model/table";
import type { Panel } from "../state/layout";
import { updatePanel } from "../state/navigate";
import { Button, Chip } from "../ui/controls";
import { type Action, openMenu } from "../ui/Menu";

const AGGREGATES = ["sum", "mean", "min", "max", "p50", "p90", "p99"];

/** Most threads have no name, and many share one, so it is the id that tells them apart. */
const THREAD_LABELS: Record<string, string> = { tid: "Thread", thread: "Thread name" };

export function Grouping({ view, panel }: { view: View; panel: Panel }) {
  const [dropBefore, setDropBefore] = useState<string | null>(null);
  const { by } = panel;
  const regroup = (columns: string[]) =>
    updatePanel(view.name, {
      by: columns,
      shows: columns.length > 0 ? "groups" : "rows",
      open: [],
      selected: null,
    });

  /** Makes an element take a dragged column, and put it before `next`. */
  const dropTarget = (next?: string) => ({
    onDragOver: (event: DragEvent) => {
      if (!event.dataTransfer?.types.includes(COLUMN_DRAG)) return;
      event.preventDefault();
      event.stopPropagation();
      setDropBefore(next ?? "");
    },
    onDragLeave: () => setDropBefore(null),
    onDrop: (event: DragEvent) => {
      event.stopPropagation();
      setDropBefore(null);
      const column = event.dataTransfer?.getData(COLUMN_DRAG);
      if (column) regroup(placed(by, column, next));
    },
  });
  const onKeyDown = ({ key }: KeyboardEvent, column: string, index: number) => {
    if (key === "ArrowLeft" && index > 0) regroup(placed(by, column, by[index - 1]));
    if (key === "ArrowRight") regroup(placed(by, column, by[index + 2]));
  };

  const described = (name: string) => view.fields.find((field) => field.name === name)?.description;
  const names = new Set([
    ...view.fields.filter((field) => field.kind !== "json").map((field) => field.name),
    ...panel.columns.filter((name) => !described(name)),
  ]);
  const stack = fieldInRole(view.fields, "stack")?.name;
  const additions = [...names]
    .filter((name) => !by.includes(name))
    // Nothing is of use below a stack, which ends in a single function.
    .map((name) => ({
      label: THREAD_LABELS[name] ?? columnTitle(name),
      hint: described(name),
      run: () => regroup(placed(by, name, by.at(-1) === stack ? stack : undefined)),
    }));

  return (
    <div
      class={dropBefore === "" ? "grouping drop-last" : "grouping"}
      role="group"
      aria-label="Group by"
      {...dropTarget()}
    >
      <span class="muted">Group by</span>
      {by.map((column, index) => (
        <span
          key={column}
          class={dropBefore === column ? "draggable drop-before" : "draggable"}
          draggable
          onDragStart={(event) => event.dataTransfer?.setData(COLUMN_DRAG, column)}
          onKeyDown={(event) => onKeyDown(event, column, index)}
          {...dropTarget(column)}
        >
          <Chip
            text={columnTitle(column)}
            hint={`${described(column) ?? ""}\nDrag to change the order.`.trim()}
            onRemove={() => regroup(toggled(by, column))}
          />
        </span>
      ))}
      <Button icon="plus" hint="Group by another column" onClick={(event) => openMenu(event, [additions])} />
    </div>
  );
}

export function MeasureChooser({ view, panel }: { view: View; panel: Panel }) {
  const action = (measure: string, field?: Field): Action => ({
    label: columnTitle(measure),
    hint: field?.description,
    checked: panel.measures.includes(measure),
    run: () => {
      const measures = toggled(panel.measures, measure);
      const groupSort = panel.groupSort?.column === measure ? null : panel.groupSort;
      updatePanel(view.name, { measures: measures.length > 0 ? measures : ["count"], groupSort });
    },
  });
  const ofField = (field: Field) =>
    (field.unit === "time" ? ["min", "max"] : AGGREGATES).map((aggregate) =>
      action(`${aggregate}(${field.name})`, field),
    );
  return (
    <Button
      icon="columns"
      kind="quiet"
      onClick={(event) =>
        openMenu(event, [[action("count")], ...view.fields.filter(isQuantity).map(ofField)])
      }
    >
      Aggregates
    </Button>
  );
}

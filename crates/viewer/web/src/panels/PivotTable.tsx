import { ask } from "../api/client";
import type { Cell, Field, Unit, View } from "../api/types";
import { useCounterUnits } from "../graphs/useCounterUnits";
import { Bar, FrameName, INDENT_PX, Path, TreeCell, endMatters, treeKey, widthFor } from "../grid/cells";
import { withCondition } from "../grid/Filters";
import { type Column, Grid } from "../grid/Grid";
import { RowDetails, rowActions } from "../grid/RowDetails";
import { usePage } from "../grid/usePage";
import { useDetails } from "../grid/useTable";
import { readingUnit, variesInUnit } from "../model/counters";
import { MIXED, columnTitle, formatCell, numbersIn } from "../model/format";
import { type Group, type Line, conditionsOf, pathOf, withOpen, without } from "../model/pivot";
import { isNumber } from "../model/table";
import type { Panel } from "../state/layout";
import { panels, showStacks, updatePanel } from "../state/navigate";
import { tableScope } from "../state/store";
import type { Sections } from "../ui/Menu";
import { notifyFailure } from "../ui/output";
import { type PivotQuestion, usePivot } from "./usePivot";

/** The hottest path ends where no child holds this share of the group that it began at. */
const HOT_SHARE = 0.05;
const READING_CHARACTERS = 15;

const depthOf = (line: Line) => line.groups.length - (line.plain ? 0 : 1);
const firstValue = (group: Group | undefined) => Math.abs(Number(group?.values[0] ?? 0));

async function hottestPath(question: PivotQuestion, groups: Group[]): Promise<Group[]> {
  const path = [...groups];
  const sort = { column: question.measures[0] ?? "count", descending: true };
  while (path.at(-1)?.expandable) {
    const [child] = (await ask("pivot", { ...question, sort, path: pathOf(path), limit: 1 })).rows;
    if (!child?.expandable || firstValue(child) < HOT_SHARE * firstValue(groups.at(-1))) break;
    path.push(child);
  }
  return path;
}

/** The column that a measure such as `mean(bytes)` is of. */
const measuredIn = (measure: Field) => /\((.*)\)/.exec(measure.name)?.[1];

interface Measure {
  field: Field;
  index: number;
  total: Cell | undefined;
  /** For readings, whose unit is that of each line's counter. It gives null while that is not known. */
  unitOf?: (line: Line) => Unit | null;
}

function measureColumn({ field, index, total, unitOf }: Measure): Column<Line> {
  const { name } = field;
  const source = measuredIn(field);
  const text = (line: Line) => {
    const { plain, groups } = line;
    const cell = plain ? (source ? plain.cell(source) : 1) : groups.at(-1)?.values[index];
    if (!unitOf) return formatCell(cell, field);
    const unit = unitOf(line);
    return unit === null ? "" : formatCell(cell, numbersIn(unit));
  };
  const addsUp = index === 0 && /^(count|sum)/.test(name) && isNumber(total) && total !== 0;
  const title = columnTitle(name);
  return {
    id: name,
    title,
    hint: field.description,
    width: Math.max(
      addsUp ? 120 : 90,
      widthFor(title.length + 1),
      widthFor(unitOf ? READING_CHARACTERS : formatCell(total, field).length + 1),
    ),
    isNumeric: true,
    isSortable: true,
    text,
    render: (line) =>
      addsUp && !line.plain ? (
        <Bar share={Number(line.groups.at(-1)?.values[0]) / Number(total)}>{text(line)}</Bar>
      ) : (
        text(line)
      ),
  };
}

export function PivotTable({ view, panel }: { view: View; panel: Panel }) {
  const { by, measures, where, groupSort, open } = panel;
  const question = {
    ...tableScope.value,
    view: view.name,
    by,
    measures,
    where,
    sort: groupSort ?? undefined,
  };
  const { page, onScroll } = usePage();
  const { top, count, line, loading, error } = usePivot(question, open, page);
  const identity = JSON.stringify(question);
  const [details, showDetails] = useDetails(identity);
  const change = (changed: Partial<Panel>, minor = false) => updatePanel(view.name, changed, minor);

  // Read afresh: a click both toggles and selects, and the hottest path arrives later.
  const setOpen = (groups: Group[], isOpen: boolean) => {
    const current = panels.peek().find((each) => each.view === view.name)?.open ?? [];
    change({ open: withOpen(current, groups, isOpen) }, true);
  };
  const toggle = ({ groups, isOpen, plain }: Line) => {
    if (!plain) setOpen(groups, !isOpen);
  };
  const openHottest = ({ groups }: Line) => {
    hottestPath(question, groups).then((path) => setOpen(path, true), notifyFailure);
  };
  const onSelect = ({ groups, plain }: Line) => {
    showDetails(plain ?? null);
    change({ selected: plain ? null : pathOf(groups) }, true);
  };

  const fieldNamed = (name: string | undefined) => view.fields.find((field) => field.name === name);
  const nameOf = ({ groups, plain }: Line) => {
    const group = groups.at(-1);
    if (!plain) return formatCell(group?.label, fieldNamed(group?.column) ?? MIXED) || "(none)";
    return panel.columns
      .filter((name) => !by.includes(name) && fieldNamed(name)?.kind !== "stack" && plain.cell(name) !== null)
      .map((name) => `${columnTitle(name)} ${formatCell(plain.cell(name), fieldNamed(name) ?? MIXED)}`)
      .join("  ·  ");
  };
  const renderName = (each: Line) => {
    const group = each.groups.at(-1);
    const isBare = group !== undefined && (typeof group.label !== "string" || /^\d+$/.test(group.label));
    return (
      <TreeCell
        depth={depthOf(each)}
        isOpen={each.plain ? undefined : each.isOpen}
        onToggle={() => toggle(each)}
      >
        {!each.plain && isBare && <span class="muted">{columnTitle(group.column)} </span>}
        {!each.plain && endMatters(group?.column ?? "") ? (
          <Path text={nameOf(each)} />
        ) : (
          <FrameName name={nameOf(each)} />
        )}
      </TreeCell>
    );
  };
  const deepest = (nodes: Panel["open"]): number =>
    Math.max(0, ...nodes.map((node) => 1 + deepest(node.open)));
  const counterUnits = useCounterUnits(view);
  const unitOf = ({ groups, plain }: Line) => {
    if (plain) return readingUnit(plain);
    const counter = groups.find(({ column }) => column === view.graph?.by);
    return counterUnits && (counterUnits.get(formatCell(counter?.label, MIXED)) ?? "count");
  };
  const columns: Column<Line>[] = [
    ...(top?.measures ?? []).map((field, index) => {
      const measured = fieldNamed(measuredIn(field));
      const varies = measured !== undefined && variesInUnit(measured);
      return measureColumn({ field, index, total: top?.totals[index], unitOf: varies ? unitOf : undefined });
    }),
    {
      id: "name",
      title: by.map(columnTitle).join(" › "),
      hint: by
        .map((name) => `${columnTitle(name)}: ${fieldNamed(name)?.description ?? "A field of the events."}`)
        .join("\n"),
      width: 300 + deepest(open) * INDENT_PX,
      grows: true,
      isSortable: true,
      text: nameOf,
      render: renderName,
    },
  ];

  const menu = (target: Line, selected: Line[]): Sections => {
    if (target.plain) return [rowActions(target.plain)];
    const narrowed = withCondition(where, ...conditionsOf(target.groups));
    const left = selected.filter((each) => !each.plain).map((each) => without(each.groups));
    return [
      [{ label: "Expand the hottest path", aside: "*", run: () => openHottest(target) }],
      [
        { label: "Filter to this", run: () => change({ where: narrowed }) },
        {
          label: selected.length > 1 ? "Filter these out" : "Filter this out",
          run: () => change({ where: withCondition(where, ...left), selected: null }),
        },
        view.has_stacks && { label: "Open in the stack window", run: () => showStacks(view.name, narrowed) },
      ],
    ];
  };
  const onKey = (key: string, each: Line, index: number, moveTo: (index: number) => void) => {
    if (key === "Escape" && panel.selected) {
      change({ selected: null }, true);
      return true;
    }
    const node = {
      index,
      isOpen: each.plain ? undefined : each.isOpen,
      toggle: () => toggle(each),
      openHottest: () => openHottest(each),
    };
    const depthAt = (at: number) => {
      const other = line(at);
      return other && depthOf(other);
    };
    return treeKey(key, node, depthAt, moveTo);
  };
  const isCurrent = ({ groups, plain }: Line) =>
    plain
      ? plain.cells === details?.cells
      : JSON.stringify(pathOf(groups)) === JSON.stringify(panel.selected);

  return (
    <>
      <div class="beside">
        <Grid
          label={view.title}
          row={line}
          sort={groupSort ?? { column: measures[0] ?? "", descending: true }}
          identity={identity}
          origin={{ route: "pivot", request: question }}
          onSort={(sort) => change({ groupSort: sort })}
          onActivate={toggle}
          {...{ columns, count, loading, error, menu, onScroll, onSelect, onKey, isCurrent }}
        />
        {details && <RowDetails row={details} onClose={() => showDetails(null)} />}
      </div>
      <footer class="status" aria-label="Totals">
        {top?.measures.map(
          (field, index) =>
            // The readings of different counters have no total.
            fieldNamed(measuredIn(field))?.role !== "reading" && (
              <span key={field.name}>
                {columnTitle(field.name)} <b>{formatCell(top.totals[index], field) || "–"}</b>
              </span>
            ),
        )}
      </footer>
    </>
  );
}

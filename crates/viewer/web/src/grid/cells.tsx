import { computed } from "@preact/signals";
import type { ComponentChildren } from "preact";
import type { Field } from "../api/types";
import { readingUnit, variesInUnit } from "../model/counters";
import { briefStack, columnTitle, formatCell, numbersIn } from "../model/format";
import { splitFrame } from "../model/patterns";
import { clamp } from "../model/range";
import { type Row, fieldInRole, isNumber } from "../model/table";
import { summary, viewNamed } from "../state/store";
import { Icon } from "../ui/Icon";
import type { Column } from "./Grid";

export function FrameName({ name }: { name: string }) {
  const { module, rest } = splitFrame(name);
  return (
    <>
      {module !== null && <span class="muted">{module}!</span>}
      {rest}
    </>
  );
}

/** Paths differ at their ends, so those are what stay in view. */
export const Path = ({ text }: { text: string }) => (
  <span class="path clipped">
    <bdi>{text}</bdi>
  </span>
);

/** Whether the texts of a column differ at their ends. A compiler has its file last. */
export const endMatters = (column: string) => /(^|_)(path|file|target|command_line)$/.test(column);

/** A figure over a bar of its share. */
export function Bar({ share, children }: { share: number; children: ComponentChildren }) {
  return (
    <span
      class={share < 0 ? "bar negative" : "bar"}
      style={{ "--share": `${clamp(Math.abs(share), 0, 1) * 100}%` }}
    >
      {children}
    </span>
  );
}

interface TreeCellProps {
  depth: number;
  /** Undefined for a leaf. */
  isOpen?: boolean;
  onToggle?: () => void;
  children: ComponentChildren;
}

export const INDENT_PX = 12;

export function TreeCell({ depth, isOpen, onToggle, children }: TreeCellProps) {
  return (
    <span class="tree-cell" style={{ paddingLeft: `${depth * INDENT_PX}px` }}>
      {isOpen === undefined ? (
        <span class="twisty" />
      ) : (
        <button
          type="button"
          class="twisty"
          tabIndex={-1}
          aria-label={isOpen ? "Collapse" : "Expand"}
          onMouseDown={(event) => {
            event.preventDefault();
            event.currentTarget.closest<HTMLElement>("[role=grid]")?.focus();
          }}
          onClick={onToggle}
          onDblClick={(event) => event.stopPropagation()}
        >
          <Icon name={isOpen ? "down" : "right"} />
        </button>
      )}
      <span class="clipped">{children}</span>
    </span>
  );
}

/** What the arrow keys and `*` do in a tree. `depthAt` is undefined for rows that are not loaded. */
export function treeKey(
  key: string,
  node: { index: number; isOpen: boolean | undefined; toggle: () => void; openHottest: () => void },
  depthAt: (index: number) => number | undefined,
  moveTo: (index: number) => void,
): boolean {
  const { index, isOpen } = node;
  if (key === "*") node.openHottest();
  else if (key === "ArrowRight" ? isOpen === false : key === "ArrowLeft" && isOpen) node.toggle();
  else if (key === "ArrowRight") moveTo(index + 1);
  else if (key === "ArrowLeft") {
    const depth = depthAt(index) ?? 0;
    let parent = index;
    while (parent > 0 && depth > 0 && (depthAt(parent) ?? -1) >= depth) parent--;
    moveTo(parent);
  } else return false;
  return true;
}

const NARROWEST_TEXT_PX = 130;
const NARROWEST_LONG_PX = 190;
const CHARACTER_PX = 7.8;
export const widthFor = (characters: number) => Math.ceil(characters * CHARACTER_PX) + 22;

const lengths = computed(() =>
  summary.value.views.flatMap(({ fields }) => fieldInRole(fields, "length") ?? []),
);

/**
 * Among all records, a row of a table has that table as its provider, and its columns as its fields. Where no view
 * has the table's name, only its length is known, which every view calls the same.
 */
export function declaredMembers(row: Row): Field[] {
  const view = viewNamed(row.text("provider"));
  return view?.fields ?? lengths.value;
}

/** A column for a field, wide enough for most of `sample`. */
export function fieldColumn(field: Field, sample: Row[], title = columnTitle(field.name)): Column<Row> {
  const text = (row: Row) =>
    formatCell(
      row.cell(field.name),
      variesInUnit(field) ? numbersIn(readingUnit(row)) : field,
      field.kind === "json" ? declaredMembers(row) : undefined,
    );
  const longest = Math.max(title.length + 1, ...sample.slice(0, 100).map((row) => text(row).length));
  const isLong = longest > 36 || field.kind === "stack" || field.kind === "json";
  const brief = (row: Row) => {
    const frames = row.cell(field.name);
    return Array.isArray(frames) && briefStack(frames);
  };
  const fromEnd = (row: Row) => <Path text={text(row)} />;
  const holdsNumber = (row: Row) => isNumber(row.cell(field.name));
  const isMixed = field.kind === "mixed";
  const width = isLong ? 220 : widthFor(longest);
  return {
    id: field.name,
    title,
    hint: field.description,
    width,
    narrowest: isLong ? NARROWEST_LONG_PX : field.kind === "text" ? NARROWEST_TEXT_PX : width,
    render:
      field.kind === "stack" ? brief : field.kind === "text" && endMatters(field.name) ? fromEnd : undefined,
    grows: isLong,
    isNumeric: isMixed ? sample.some(holdsNumber) : field.kind === "number",
    isNumericIn: isMixed ? holdsNumber : undefined,
    isSortable: field.kind !== "stack" && field.kind !== "json",
    text,
  };
}

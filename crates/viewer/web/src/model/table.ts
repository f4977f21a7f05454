import type { Cell, Field, Role, Table } from "../api/types";
import type { Range } from "./range";

export const fieldInRole = (fields: Field[], role: Role) => fields.find((field) => field.role === role);
export const hasField = (fields: Field[], name: string) => fields.some((field) => field.name === name);

/** A whole number that JavaScript would round comes as its digits. */
export const isLongWhole = (cell: unknown): cell is string =>
  typeof cell === "string" && /^-?[1-9]\d*$/.test(cell) && !Number.isSafeInteger(Number(cell));
export const isNumber = (cell: unknown): cell is number | string =>
  typeof cell === "number" || isLongWhole(cell);

/** A row whose cells are found by their columns' names. */
export class Row {
  constructor(
    readonly fields: Field[],
    readonly cells: Cell[],
  ) {}

  cell(name: string): Cell {
    return this.cells[this.fields.findIndex((field) => field.name === name)] ?? null;
  }

  /** For arithmetic: it rounds a long whole number. */
  number(name: string): number | null {
    const cell = this.cell(name);
    return isNumber(cell) ? Number(cell) : null;
  }

  /** When it happened: an interval, a lifetime or a moment. Where no roles are declared, its times are its bounds. */
  range(): Range | null {
    const numberIn = (field?: Field) => (field ? this.number(field.name) : null);
    const start = fieldInRole(this.fields, "start");
    const [first, last] = start
      ? [start, fieldInRole(this.fields, "end")]
      : this.fields.filter(({ unit }) => unit === "time");
    const from = numberIn(first);
    if (from === null) return null;
    return [from, numberIn(last) ?? from + (numberIn(fieldInRole(this.fields, "length")) ?? 0)];
  }

  text(name: string): string {
    const cell = this.cell(name);
    return typeof cell === "string" ? cell : "";
  }
}

export const rowsOf = (table: Table) => table.rows.map((cells) => new Row(table.fields, cells));

/** The row at `index` of a whole table, of which `page` holds the part from `offset`. */
export function rowAt(page: Table | undefined, offset: number | undefined, index: number): Row | undefined {
  const cells = page?.rows[index - (offset ?? 0)];
  return page && cells && new Row(page.fields, cells);
}

export function toggled<T>(items: T[], item: T): T[] {
  return items.includes(item) ? items.filter((other) => other !== item) : [...items, item];
}

/** Puts `item` before `next`, or last, wherever it was. */
export function placed<T>(items: T[], item: T, next?: T): T[] {
  if (item === next) return items;
  const others = items.filter((other) => other !== item);
  return others.toSpliced(next === undefined ? others.length : others.indexOf(next), 0, item);
}

/** Words with no operator are sought in `column`. */
export function typedCondition(text: string, column: string): string {
  return /^(not\s+)?\[".*"\]$|^(not\s+)?[^\s=!<>~]+\s*([=<>~]|![=~]|\s(contains|starts)\s|\sis\s+["'])/i.test(
    text,
  )
    ? text
    : text.replace(/^(not\s+)?/i, (not) => `${not && "not "}${column} contains `);
}

export const negated = (condition: string) =>
  condition.startsWith("not ") ? condition.slice(4) : `not ${condition}`;

/** Lines to paste into a spreadsheet, where no cell may become a formula or spill into another. */
export function toTabbedText(lines: string[][]): string {
  const safe = (cell: string) =>
    cell.replace(/[\t\r\n]/g, " ").replace(/^(?!-[\d.,]+ ?[\wµ%]*$)(?=\s*[=+\-@"])/, "'");
  return lines.map((cells) => cells.map(safe).join("\t")).join("\n");
}

import type { Cell, Field, Table } from "../api/types";

/** A row whose cells are found by their columns' names. */
export class Row {
  constructor(
    readonly fields: Field[],
    readonly cells: Cell[],
  ) {}

  cell(name: string): Cell {
    return this.cells[this.fields.findIndex((field) => field.name === name)] ?? null;
  }

  number(name: string): number | null {
    const cell = this.cell(name);
    return typeof cell === "number" ? cell : null;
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
  return /^(not\s+)?[^\s=!<>~]+\s*([=<>~]|![=~]|\scontains\s)/i.test(text)
    ? text
    : `${column} contains ${text}`;
}

export const negated = (condition: string) =>
  condition.startsWith("not ") ? condition.slice(4) : `not ${condition}`;

/** Lines to paste into a spreadsheet, where no cell may become a formula or spill into another. */
export function toTabbedText(lines: string[][]): string {
  const safe = (cell: string) =>
    cell.replace(/[\t\r\n]/g, " ").replace(/^(?!-[\d.,]+ ?[\wµ%]*$)(?=\s*[=+\-@"])/, "'");
  return lines.map((cells) => cells.map(safe).join("\t")).join("\n");
}

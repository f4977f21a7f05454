// Counters' names and units.

import type { Field, Unit } from "../api/types";
import type { Row } from "./table";

/** Splits perfmon's `\\HOST\Object(instance)\Counter`. Any other name is all title. */
export function splitCounter(name: string): { title: string; owner: string } {
  const [, host, object, title] = /^(?:\\\\([^\\]*))?\\(.*)\\([^\\]+)$/.exec(name) ?? [];
  return { title: title ?? name, owner: [object, host].filter(Boolean).join(" · ") };
}

/** The column that gives each row's unit, beside readings that have several. */
export const UNIT_COLUMN = "unit";
/** What that column holds where a reading is not a plain count. */
export const READING_UNITS: Unit[] = ["bytes", "percent", "duration"];

/** Whether its cells are in the unit of each row's counter. */
export const variesInUnit = (field: Field) => field.role === "reading" && (field.unit ?? "count") === "count";

export const readingUnit = (row: Row): Unit =>
  READING_UNITS.find((unit) => unit === row.text(UNIT_COLUMN)) ?? "count";

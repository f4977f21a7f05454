// The unit of each of a view's counters, for groups and graphs, which name a counter but hold none of its rows.

import { type Signal, signal } from "@preact/signals";
import { ask } from "../api/client";
import type { Unit, View } from "../api/types";
import { READING_UNITS, UNIT_COLUMN, variesInUnit } from "../model/counters";
import { formatCell, MIXED } from "../model/format";
import { hasField } from "../model/table";
import { trace } from "../state/store";
import { notifyFailure } from "../ui/output";

type Units = ReadonlyMap<string, Unit>;

const NONE: Units = new Map();
const PAGE_ROWS = 10_000;
const asked = new WeakMap<View, Signal<Units | null>>();

async function askUnits(view: string, nameColumn: string): Promise<Units> {
  const units = new Map<string, Unit>();
  const question = { trace: trace.peek(), view, by: [nameColumn], measures: ["count"], limit: PAGE_ROWS };
  const askFor = async (unit: Unit) => {
    for (let offset = 0; ; offset += PAGE_ROWS) {
      const { rows, total } = await ask("pivot", {
        ...question,
        where: [`${UNIT_COLUMN} = ${unit}`],
        offset,
      });
      for (const { label } of rows) units.set(formatCell(label, MIXED), unit);
      if (offset + PAGE_ROWS >= total) return;
    }
  };
  await Promise.all(READING_UNITS.map(askFor));
  return units;
}

/** By the counters' names, and null until they have come. One that is not listed has its column's own unit. */
export function useCounterUnits(view: View): Units | null {
  const nameColumn = view.graph?.by;
  if (!nameColumn || !view.fields.some(variesInUnit) || !hasField(view.fields, UNIT_COLUMN)) return NONE;
  const known = asked.get(view);
  if (known) return known.value;
  const units = signal<Units | null>(null);
  asked.set(view, units);
  askUnits(view.name, nameColumn).then(
    (found) => (units.value = found),
    (error: unknown) => {
      units.value = NONE;
      notifyFailure(error);
    },
  );
  return units.value;
}

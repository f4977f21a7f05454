// What a counter's name says about it.

import type { Field, Unit } from "../api/types";

/** Splits perfmon's `\\HOST\Object(instance)\Counter`. Any other name is all title. */
export function splitCounter(name: string): { title: string; owner: string } {
  const [, host, object, title] = /^(?:\\\\([^\\]*))?\\(.*)\\([^\\]+)$/.exec(name) ?? [];
  return { title: title ?? name, owner: [object, host].filter(Boolean).join(" · ") };
}

/** Whether a column, or an aggregate of one, holds readings. Those of different counters have no total. */
export const holdsReadings = ({ name }: Field) => /^(value|\w+\(value\))$/.test(name);

/** Whether it holds readings whose unit is that of each row's counter. */
export const isReading = (field: Field) => holdsReadings(field) && (field.unit ?? "count") === "count";

export function counterUnit(name: string): Unit {
  const { title } = splitCounter(name);
  if (/^%|_percent$/.test(title)) return "percent";
  if (title.endsWith("_ns")) return "duration";
  return /(\b|_)bytes(\b|_)|^working set|^commit limit/i.test(title) ? "bytes" : "count";
}

// Turns a timeline's buckets into what a chart draws.

import type { Timeline } from "../api/types";

export type Values = (number | null)[];

export const bucketCount = (timeline: Timeline) => timeline.series[0]?.values.length ?? 0;

/** The start of each bucket, and the end of the last. */
export function edges(timeline: Timeline): number[] {
  const count = Math.max(1, bucketCount(timeline));
  return Array.from(
    { length: count + 1 },
    (_, index) => timeline.from_ns + ((timeline.to_ns - timeline.from_ns) * index) / count,
  );
}

export function bucketAt(timeline: Timeline, time: number): number {
  return Math.floor(
    ((time - timeline.from_ns) / (timeline.to_ns - timeline.from_ns)) * bucketCount(timeline),
  );
}

/** A reading holds until the next. */
function held(values: Values): number[] {
  let last = 0;
  return values.map((value) => (last = value ?? last));
}

/** A line's last reading holds for as long as the one before it did: a process or a log may have ended. */
export function closedLine(values: Values): Values {
  const last = values.findLastIndex((value) => value !== null);
  const before = values.findLastIndex((value, index) => value !== null && index < last);
  const end = Math.min(values.length, last + (before < 0 ? 2 : last - before));
  return [...values, null].with(end, values[last] ?? null);
}

/** What a line shows in a bucket: nothing before its first reading, or once it has ended. */
export function valueAt(values: Values, bucket: number): number | null {
  const end = closedLine(values).findLastIndex((value) => value !== null);
  return bucket < end ? (values.slice(0, bucket + 1).findLast((value) => value !== null) ?? null) : null;
}

/** Each series on top of those before it. */
export function stacked(timeline: Timeline): number[][] {
  let below: number[] = [];
  return timeline.series.map(
    ({ values }) => (below = held(values).map((value, index) => value + (below[index] ?? 0))),
  );
}

/** The round values between which a chart is drawn. A peak may pass them by a hair, as sampled CPU use does. */
export function extent(series: Values[]): [number, number] {
  const values = series.flat().map((value) => value ?? 0);
  const round = (value: number) => {
    if (value <= 0) return 0;
    const power = 10 ** Math.floor(Math.log10(value));
    return power * ([1, 1.5, 2, 3, 4, 5, 6, 8].find((step) => step * power >= value * 0.98) ?? 10);
  };
  const low = round(-values.reduce((a, b) => Math.min(a, b), 0));
  return [low && -low, round(values.reduce((a, b) => Math.max(a, b), 0)) || 1];
}

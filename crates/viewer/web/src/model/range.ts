// Ranges of time, in nanoseconds from the start of the trace.

export type Range = [from: number, to: number];

const NARROWEST_NS = 100;
/** Later times read as a clock does, 1:02:03, and no longer in seconds. */
export const CLOCK_FROM_NS = 600e9;

export const span = ([from, to]: Range) => to - from;
export const clamp = (value: number, low: number, high: number) => Math.max(low, Math.min(high, value));
export const shareOf = (range: Range, time: number) => (time - range[0]) / span(range);
export const timeAt = (range: Range, share: number) => range[0] + share * span(range);
export const ordered = (a: number, b: number): Range => [
  Math.round(Math.min(a, b)),
  Math.round(Math.max(a, b)),
];

/** Moves a range, and shrinks it if it must, so that it lies in the `whole` trace. */
export function fit(range: Range, whole: Range): Range {
  const width = Math.min(Math.max(Math.round(span(range)), NARROWEST_NS), span(whole));
  const from = clamp(Math.round(range[0]), whole[0], whole[1] - width);
  return [from, from + width];
}

/** Scales a range, keeping still the moment at `anchor`, a share of its width. */
export function zoomed(range: Range, factor: number, anchor: number, whole: Range): Range {
  const width = Math.max(span(range) * factor, NARROWEST_NS);
  const from = timeAt(range, anchor) - anchor * width;
  return fit([from, from + width], whole);
}

/** A range with some of its surroundings. */
export function withMargin(range: Range, whole: Range): Range {
  return fit([timeAt(range, -0.5), timeAt(range, 1.5)], whole);
}

export function panned(range: Range, share: number, whole: Range): Range {
  return fit([timeAt(range, share), timeAt(range, 1 + share)], whole);
}

/** The least of 1, 2 or 5 times a power of ten that is at least `value`. */
export function roundStep(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

const CLOCK_STEPS_NS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600].map((seconds) => seconds * 1e9);
const HOUR_NS = 3600e9;

function clockStep(least: number): number {
  if (least <= 10e9) return roundStep(least);
  return CLOCK_STEPS_NS.find((step) => step >= least) ?? roundStep(least / HOUR_NS) * HOUR_NS;
}

export function ticks(range: Range, most: number): { step: number; times: number[] } {
  const step = (range[1] >= CLOCK_FROM_NS ? clockStep : roundStep)(
    Math.max(1, span(range) / Math.max(1, most)),
  );
  const first = Math.ceil(range[0] / step);
  const length = Math.floor(range[1] / step) - first + 1;
  return { step, times: Array.from({ length }, (_, index) => (first + index) * step) };
}

const UNIT_NS = new Map(
  Object.entries({
    ns: 1,
    us: 1e3,
    µs: 1e3,
    μs: 1e3,
    ms: 1e6,
    "": 1e9,
    s: 1e9,
    sec: 1e9,
    m: 6e10,
    min: 6e10,
    h: 36e11,
  }),
);
const LONGEST_NS = 9e18;

/** Nanoseconds, from seconds or from a number with a unit, as the command line reads them. */
export function parseTime(text: string): number | null {
  const [, digits, unit = ""] =
    /^([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(\p{L}*)$/u.exec(text.trim().toLowerCase()) ?? [];
  const ns = Number(digits) * (UNIT_NS.get(unit) ?? NaN);
  return Math.abs(ns) < LONGEST_NS ? Math.sign(ns) * Math.round(Math.abs(ns)) : null;
}

const CLOCK = /(?:(\d+):)?(\d+):(\d\d(?:\.\d+)?)/g;
const TIME = /((?:\d+(?:,\d{3})*(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?)\s*(ns|[uµμ]s|ms|sec|s|min|m|h)?/g;

/**
 * Reads typed or pasted times: two, or a start alone. A time with no unit takes the other's, or seconds, and 7:30 is minutes and seconds.
 *
 * Gives null if the text is anything else.
 */
export function parseRange(text: string, whole: Range): Range | null {
  const lower = text
    .toLowerCase()
    .replace(
      CLOCK,
      (_, hours: string | undefined, minutes: string, seconds: string) =>
        `${Number(hours ?? 0) * 3600 + Number(minutes) * 60 + Number(seconds)}s`,
    );
  const found = [...lower.matchAll(TIME)];
  // A comma between digits is either a decimal mark or a separator, unless it marks thousands.
  const isAmbiguous = /\d,(?!\d{3}(?!\d))\d/.test(lower);
  const isNegative = /^\s*[-–—]/.test(lower);
  if (isAmbiguous || isNegative || found.length > 2 || !/^(\s|to|[-–—,;.])*$/.test(lower.replace(TIME, "")))
    return null;
  const shared = found.findLast((match) => match[2])?.[2] ?? "s";
  const [from = null, to = whole[1]] = found.map(([, digits = "", unit = shared]) =>
    parseTime(digits.replaceAll(",", "") + unit),
  );
  if (from === null || to === null) return null;
  const range = ordered(clamp(from, ...whole), clamp(to, ...whole));
  return span(range) > 0 ? range : null;
}

// Values as people read them. Nanoseconds and bytes never show raw.
//
// Counts, durations, bytes and brief stacks follow analysis/src/human.rs. Both are tested against formatting.json.

import type { Cell, Field, Unit } from "../api/types";
import { CLOCK_FROM_NS, type Range, clamp, span } from "./range";
import { isLongWhole, isNumber } from "./table";

const DECIMALS = 3;
/** A small number gets more decimals, so as to keep this many digits. */
const SIGNIFICANT_DIGITS = 3;
const MOST_DECIMALS = 12;
/** Under this, those decimals would not hold the digits, so it has an exponent. */
const SMALLEST_PLAIN = 1e-10;
const MOST_PERCENT_DECIMALS = 4;

/** As `toFixed`, but a value that lies just halfway goes to the even digit, as in Rust. */
function fixed(value: number, decimals: number): string {
  const isHalfway = Math.abs(value * 2 ** (decimals + 1)) % 2 === 1;
  if (!isHalfway) return value.toFixed(decimals);
  const cut = value.toFixed(decimals + 1).replace(/\.?5$/, "");
  return /[02468]$/.test(cut) ? cut : value.toFixed(decimals);
}

const thousands = new Intl.NumberFormat("en-US");
const withThousands = (digits: number | string) => thousands.format(BigInt(digits));

/** How many decimals keep the significant digits. */
const decimalsFor = (value: number) =>
  clamp(SIGNIFICANT_DIGITS - 1 - Math.floor(Math.log10(Math.abs(value))), 0, MOST_DECIMALS);

export function formatCount(value: number): string {
  if (!Number.isFinite(value)) return String(value);
  if (Number.isInteger(value)) return withThousands(value);
  const size = Math.abs(value);
  if (size < SMALLEST_PLAIN) return value.toExponential(SIGNIFICANT_DIGITS - 1);
  const [whole = "", fraction = ""] = fixed(size, Math.max(DECIMALS, decimalsFor(size))).split(".");
  const digits = `${withThousands(whole)}.${fraction}`.replace(/\.?0*$/, "");
  return value < 0 && digits !== "0" ? `-${digits}` : digits;
}

export const plural = (count: number, noun: string) =>
  `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

const NEARLY_ONE = 0.99995;

/** In the largest unit that it fills once it is rounded. Each unit is a thousand of the one before. */
function scaled(value: number, units: string[]): string {
  if (value === 0) return "0";
  const filled = units.findLastIndex((_, power) => Math.abs(value) >= NEARLY_ONE * 1000 ** power);
  const power = Math.max(0, filled);
  const amount = value / 1000 ** power;
  const decimals = Math.abs(amount) < 10 ? 2 : 1;
  const ofSmallestUnit = Number.isInteger(value) ? 0 : decimalsFor(value);
  return `${fixed(amount, power === 0 ? ofSmallestUnit : decimals)} ${units[power] ?? ""}`;
}

export function formatDuration(ns: number): string {
  const seconds = Math.round(Math.abs(ns) / 1e9);
  if (seconds < 600) return scaled(ns, ["ns", "µs", "ms", "s"]);
  const [whole, large, small] = seconds < 3600 ? [seconds, "m", "s"] : [Math.floor(seconds / 60), "h", "m"];
  return `${ns < 0 ? "-" : ""}${Math.floor(whole / 60)}${large} ${String(whole % 60).padStart(2, "0")}${small}`;
}

export const formatBytes = (bytes: number) => scaled(bytes, ["B", "kB", "MB", "GB", "TB"]);

/** Time from the start, with the digits needed to tell moments `resolution` nanoseconds apart. */
export function formatTime(ns: number, resolution = 1e3, isClock = ns >= CLOCK_FROM_NS): string {
  const seconds = (ns / 1e9).toFixed(clamp(9 - Math.floor(Math.log10(resolution)), 0, 9));
  if (!isClock) return `${seconds} s`;
  const two = (value: number) => String(Math.floor(value) % 60).padStart(2, "0");
  return seconds.replace(
    /\d+/,
    (whole) => `${Math.floor(Number(whole) / 3600)}:${two(Number(whole) / 60)}:${two(Number(whole))}`,
  );
}

export function formatRange(range: Range): string {
  const isClock = range[1] >= CLOCK_FROM_NS;
  const resolution = Math.min(isClock ? 1e9 : 1e6, span(range) / 100);
  return range.map((time) => formatTime(time, resolution, isClock)).join(" – ");
}

export const formatPercent = (percent: number) =>
  `${fixed(percent, percent === 0 ? 1 : clamp(decimalsFor(percent), 1, MOST_PERCENT_DECIMALS))}%`;

/** A change, from its text. One that was rounded to nothing has no sign. */
export function signed(text: string): string {
  if (!/[1-9]/.test(text)) return text.replace("-", "");
  return text.startsWith("-") ? text : `+${text}`;
}

export function formatNumber(value: number, unit: Unit | null): string {
  switch (unit) {
    case "time":
      return formatTime(value);
    case "duration":
      return formatDuration(value);
    case "bytes":
      return formatBytes(value);
    case "percent":
      return formatPercent(value);
    case "identifier":
      return String(value);
    default:
      return formatCount(value);
  }
}

/** For the scale of a graph, where values are round. */
export const formatRound = (value: number, unit: Unit) =>
  formatNumber(value, unit).replace(/\.0+\b|(?<=\.\d*[1-9])0+\b/, "");

/** Prose and the commands in its backticks, in turns. A backtick within a word, as in List`1, marks nothing. */
export const proseParts = (text: string) => text.split(/(?<!\w)`([^`]*)`/);

const asText = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));

/** The name and value of a member of an event's fields. It is a duration if `declared` says so. */
export function formatMember(
  name: string,
  value: unknown,
  declared: Field[] = [],
): [name: string, value: string] {
  const unit = declared.find((field) => field.name === name)?.unit;
  const isDuration = typeof value === "number" && unit === "duration";
  return isDuration ? [name.replace(/_ns$/, ""), formatDuration(value)] : [name, asText(value)];
}

/** A stack's frames, innermost first, with each run of one name counted. */
export function frameRuns(outermostFirst: string[]): { name: string; count: number }[] {
  const runs: { name: string; count: number }[] = [];
  for (const name of outermostFirst.toReversed()) {
    const last = runs.at(-1);
    if (last?.name === name) last.count++;
    else runs.push({ name, count: 1 });
  }
  return runs;
}

/** Stands for frames that are left out. */
const GAP = "…";
const KERNEL = /^(kernel|ntoskrnl|[^!]*\.sys)!/i;
const SCHEDULER = /schedule|KiSwap|SwapContext/;
/** The frames of .NET that write an event. */
const EVENT_SOURCE = /!System\.(Diagnostics\.Tracing\.|Threading\.Tasks\.TplEventSource)/;

function withoutPlumbing(frames: string[]): string[] {
  const callersOf = (inner: RegExp) => frames.slice(0, frames.findLastIndex((name) => !inner.test(name)) + 1);
  const user = callersOf(KERNEL);
  const kernel = frames.slice(user.length);
  const telling = kernel.findLastIndex((name) => !SCHEDULER.test(name));
  if (user.length > 0 && telling >= 0) return [...user, ...(telling > 0 ? [GAP] : []), kernel[telling] ?? ""];
  const beforeEvent = callersOf(EVENT_SOURCE);
  return beforeEvent.length > 0 && beforeEvent.length < frames.length ? [...beforeEvent, GAP] : frames;
}

/**
 * A stack for one line of a table, from the innermost frame. Under user code, one frame stands for the kernel's: the
 * innermost that is not the scheduler's. Those that only write an event are left out, and repeats are counted.
 */
export function briefStack(outermostFirst: string[]): string {
  const runs = frameRuns(withoutPlumbing(outermostFirst));
  return runs.map(({ name, count }) => (count > 1 ? `${name} ×${count}` : name)).join(" ← ");
}

/** What it takes to show a column's cells. */
export type CellType = Pick<Field, "kind" | "unit">;
export const numbersIn = (unit: Unit | null): CellType => ({ kind: "number", unit });
/** One of an event's own fields. */
export const MIXED: CellType = { kind: "mixed", unit: null };

/** An identifier or a count keeps every digit. So does an event's field, which may be either. */
function formatNumberCell(cell: number | string, type: CellType): string {
  const unit = type.unit ?? (type.kind === "mixed" ? "identifier" : "count");
  if (unit === "identifier") return String(cell);
  return unit === "count" && isLongWhole(cell) ? withThousands(cell) : formatNumber(Number(cell), unit);
}

export function formatCell(cell: Cell | undefined, type = numbersIn(null), members?: Field[]): string {
  if (cell === null || cell === undefined) return "";
  if (typeof cell === "boolean") return cell ? "yes" : "no";
  if (typeof cell !== "object")
    return isNumber(cell) && type.kind !== "text" ? formatNumberCell(cell, type) : String(cell);
  if (Array.isArray(cell)) return type.kind === "stack" ? cell.toReversed().join(" ← ") : asText(cell);
  return Object.entries(cell)
    .map(([name, value]) => formatMember(name, value, members).join("="))
    .join("  ");
}

/** `waker_tid` as "Waker TID", and `sum(duration_ns)` as "Total duration". */
export function columnTitle(name: string): string {
  const words = name
    .replace(/^sum\(/, "total(")
    .replace(/^(\w+)\((.*)\)$/, "$1 $2")
    .replace(/(_ns|(?<=memory|retained|before|after|promoted|allocated)_bytes)$/, "")
    .replace(/_percent$/, " %")
    .replaceAll("_", " ")
    .replace(/\b(cpu|pid|tid|id|pdb|guid|gc|il|os|clr|url)\b/g, (word) => word.toUpperCase())
    .replace(/\bio\b/, "I/O")
    .replace("aspnet", "ASP.NET");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export const isQuantity = ({ kind, unit }: Field) => kind === "number" && unit !== "identifier";
export const escapeRegex = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

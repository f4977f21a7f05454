// Values as people read them. Nanoseconds and bytes never show raw.

import type { Cell, Field, Unit } from "../api/types";
import { CLOCK_FROM_NS, type Range, clamp, span } from "./range";

const counts = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });
export const formatCount = (value: number) => counts.format(value);
export const plural = (count: number, noun: string) =>
  `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

function scaled(value: number, unit: string): string {
  const size = Math.abs(value);
  return `${value.toFixed(size >= 10 ? 1 : 2)} ${unit}`;
}

export function formatDuration(ns: number): string {
  const size = Math.abs(ns);
  if (size === 0) return "0";
  if (size < 1e3) return `${Math.round(ns)} ns`;
  if (size < 1e6) return scaled(ns / 1e3, "µs");
  if (size < 1e9) return scaled(ns / 1e6, "ms");
  const seconds = Math.round(size / 1e9);
  if (seconds < 600) return scaled(ns / 1e9, "s");
  const [whole, large, small] = seconds < 3600 ? [seconds, "m", "s"] : [Math.floor(seconds / 60), "h", "m"];
  return `${ns < 0 ? "-" : ""}${Math.floor(whole / 60)}${large} ${String(whole % 60).padStart(2, "0")}${small}`;
}

export function formatBytes(bytes: number): string {
  const power = clamp(Math.floor(Math.log10(Math.abs(bytes)) / 3), 0, 4);
  const unit = ["B", "kB", "MB", "GB", "TB"][power] ?? "B";
  return power === 0 ? `${Math.round(bytes)} B` : scaled(bytes / 1000 ** power, unit);
}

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

export const formatPercent = (percent: number) => `${percent.toFixed(1)}%`;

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
  formatNumber(value, unit).replace(/\.0+\b|(?<=\.\d)0\b/, "");

/** Prose and the commands in its backticks, in turns. A backtick within a word, as in List`1, marks nothing. */
export const proseParts = (text: string) => text.split(/(?<!\w)`([^`]*)`/);

const asText = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));

/** The name and value of a member of an event's fields. It is a duration if `declared` or its name says so. */
export function formatMember(
  name: string,
  value: unknown,
  declared: Field[] = [],
): [name: string, value: string] {
  const unit = declared.find((field) => field.name === name)?.unit;
  const isDuration = typeof value === "number" && (name.endsWith("_ns") || unit === "duration");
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

/** The frames with which most stacks begin: the kernel's, or those of .NET that write an event. */
const PLUMBING = {
  kernel: /^(kernel|ntoskrnl|[^!]*\.sys)!/i,
  EventSource: /!System\.(Diagnostics\.Tracing\.|Threading\.Tasks\.TplEventSource)/,
};

/** A stack for one line of a table, in which the plumbing becomes one frame. */
export function briefStack(outermostFirst: string[]): string {
  const names = frameRuns(outermostFirst).map(({ name }) => name);
  for (const [kind, pattern] of Object.entries(PLUMBING)) {
    const caller = names.findIndex((name) => !pattern.test(name));
    if (caller > 1 && names[caller] !== "BROKEN") return [kind, ...names.slice(caller)].join(" ← ");
  }
  return names.join(" ← ");
}

export function formatCell(cell: Cell | undefined, unit: Unit | null = null, members?: Field[]): string {
  if (cell === null || cell === undefined) return "";
  if (typeof cell === "number") return formatNumber(cell, unit);
  if (typeof cell === "boolean") return cell ? "yes" : "no";
  if (typeof cell === "string") return cell;
  if (Array.isArray(cell)) return cell.toReversed().map(asText).join(" ← ");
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
    .replace(/\b(cpu|pid|tid|id|pdb|guid|gc|il|os|clr)\b/g, (word) => word.toUpperCase())
    .replace(/\bio\b/, "I/O")
    .replace("aspnet", "ASP.NET");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export const isQuantity = ({ kind, unit }: Field) => kind === "number" && unit !== "identifier";
export const escapeRegex = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

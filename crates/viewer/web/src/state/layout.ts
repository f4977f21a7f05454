// Everything about an investigation that is worth a link: it lives in the URL, and is what a saved trace holds.

import type { Drill, Sort, View } from "../api/types";
import type { OpenNode } from "../model/pivot";
import type { Range } from "../model/range";
import { fieldInRole } from "../model/table";

export const PAGES = [
  "overview",
  "timeline",
  "stacks",
  "chain",
  "locks",
  "events",
  "sql",
  "build",
  "heap",
  "compare",
] as const;
export const STACK_TABS = [
  "by-name",
  "tree",
  "caller-callee",
  "callers",
  "callees",
  "flame",
  "chart",
  "module",
  "source",
  "overweight",
] as const;
export type PageName = (typeof PAGES)[number];
export type StackTab = (typeof STACK_TABS)[number];

export interface Panel {
  view: string;
  shows: "groups" | "rows" | "graph";
  by: string[];
  measures: string[];
  columns: string[];
  where: string[];
  groupSort: Sort | null;
  rowSort: Sort | null;
  open: OpenNode[];
  /** The path of the group that the graph highlights. */
  selected: string[] | null;
}

export const NO_PATTERNS = { group: "", fold: "", include: "", exclude: "", foldPercent: 0 };

const STACKS = {
  ...NO_PATTERNS,
  source: "",
  weight: "",
  event: "",
  where: [] as string[],
  tab: "by-name" as StackTab,
  focus: "",
  find: "",
  inverted: false,
  flatten: false,
  interpreter: false,
  drills: [] as Drill[],
  sideBySide: false,
  /** The thread in the flame chart; by default the busiest. */
  thread: "",
  /** Shown after the name, the cost and its share. */
  columns: ["exc_count", "inc_count", "when"],
};
export type StackSettings = typeof STACKS;

export const INITIAL = {
  page: "overview" as PageName,
  trace: 0,
  zoom: null as Range | null,
  selection: null as Range | null,
  processes: [] as string[],
  /** Null until the user changes them: the trace then decides. */
  panels: null as Panel[] | null,
  stacks: STACKS,
  /** A tid, or a thread's name. */
  chainThread: null as number | string | null,
  /** The time of the one wait to walk. */
  chainAt: null as number | null,
  /** The waiters and the holders on the page of locks. Null until the user changes them. */
  lockPanels: null as Panel[] | null,
  /** With no view, records of every kind. */
  events: { view: "", where: [] as string[], columns: null as string[] | null },
  sql: "",
  /** What has been typed since the query was run. */
  sqlDraft: null as string | null,
  build: { tab: "", where: [] as string[] },
  heap: { object: "", priorities: "", where: [] as string[] },
  /** `where` narrows a set's page and its stacks; `ticked` only the stacks. */
  set: { where: [] as string[], ticked: [] as number[], tab: "", focus: "", by: "", base: "", test: "" },
  /** What single widgets remember, such as a sort. See `useKept`. */
  kept: [] as { id: string; stamp: number; value: unknown }[],
};
export type Layout = typeof INITIAL;

/** The stack column is there from the start wherever stacks were recorded. */
function withStack(view: View, columns: string[]): string[] {
  const stack = fieldInRole(view.fields, "stack")?.name;
  if (stack === undefined) return columns;
  if (!view.has_stacks) return columns.filter((column) => column !== stack);
  return columns.includes(stack) ? columns : [...columns, stack];
}

/** A user's own view names no main columns. */
export const mainColumns = (view: View): string[] =>
  withStack(view, view.main_columns.length > 0 ? view.main_columns : view.fields.map(({ name }) => name));

export function newPanel(view: View): Panel {
  const by = view.default_by;
  return {
    view: view.name,
    shows: view.graph?.kind === "marks" ? "graph" : by.length > 0 ? "groups" : "rows",
    by,
    measures: view.default_measures.length > 0 ? view.default_measures : ["count"],
    columns: mainColumns(view),
    where: [],
    // Counters are listed as their graphs are.
    groupSort:
      view.graph?.kind === "line" && by[0] === view.graph.by ? { column: "name", descending: false } : null,
    rowSort: null,
    open: [],
    selected: null,
  };
}

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function changes(value: unknown, initial: unknown): unknown {
  if (JSON.stringify(value) === JSON.stringify(initial)) return undefined;
  if (!isRecord(value) || !isRecord(initial)) return value;
  return Object.fromEntries(Object.keys(initial).map((key) => [key, changes(value[key], initial[key])]));
}

function merged(value: unknown, initial: unknown): unknown {
  if (isRecord(initial)) {
    const given = isRecord(value) ? value : {};
    return Object.fromEntries(Object.keys(initial).map((key) => [key, merged(given[key], initial[key])]));
  }
  const fits =
    initial === null || (Array.isArray(initial) ? Array.isArray(value) : typeof value === typeof initial);
  return fits && value !== undefined ? value : initial;
}

function validRange(range: unknown): Range | null {
  const [from, to] = Array.isArray(range) ? (range as unknown[]) : [];
  return typeof from === "number" && typeof to === "number" && from < to ? [from, to] : null;
}

/** JSON of only what differs from the initial layout. */
export function encode(layout: Layout): string {
  const changed = changes(layout, INITIAL);
  return changed === undefined ? "" : JSON.stringify(changed);
}

/** Gives null if the text is not JSON, as when a link was cut short. */
export function decode(text: string): Layout | null {
  try {
    const layout = merged(JSON.parse(text || "{}"), INITIAL) as Layout;
    return {
      ...layout,
      page: PAGES.includes(layout.page) ? layout.page : INITIAL.page,
      zoom: validRange(layout.zoom),
      selection: validRange(layout.selection),
    };
  } catch {
    return null;
  }
}

// What the page for a set of traces asks, and how it narrows the stack window.

import type { Table } from "../api/types";
import { useQuery } from "../api/useQuery";
import { type Row, rowsOf } from "../model/table";
import { INITIAL, type Layout } from "../state/layout";
import { layout, trace, update } from "../state/store";

export const LABELS = ["build", "host", "date"] as const;
export type Label = (typeof LABELS)[number];
/** The most that the server gives at once. */
export const MOST_ROWS = 10_000;

export function updateSet(change: Partial<Layout["set"]>, minor = false): void {
  const { set, stacks } = layout.value;
  // A new choice of traces replaces the one by which the stack window was last opened.
  const where = (change.ticked ?? change.where) ? [] : stacks.where;
  update({ set: { ...set, ...change }, stacks: { ...stacks, where } }, minor);
}

export const setScope = () => ({ trace: trace.value, traces: layout.value.set.where });

/** The conditions for the traces that were filtered to and ticked. */
export function chosenConditions(): string[] {
  const { where, ticked } = layout.value.set;
  return ticked.length > 0 ? [...where, `scenario ~ ^(${ticked.join("|")})$`] : where;
}

export const labelled = (label: string, value: string) =>
  value ? `${label} is "${value}"` : `${label} = null`;

export function showTrend(focus: string): void {
  update({
    page: "overview",
    set: { ...layout.value.set, tab: "trend", focus: focus === "ROOT" ? "" : focus },
  });
}

/** Opens the stack window on the traces for which a condition holds, whichever were ticked. */
export function showStacksWhere(condition: string, focus = ""): void {
  update({
    page: "stacks",
    set: { ...layout.value.set, ticked: [] },
    stacks: { ...INITIAL.stacks, where: [condition], focus },
  });
}

/** The whole cost for each value of each label. */
export type Groups = Record<Label, Table>;

export function useGroups(): { groups?: Groups; error?: Error } {
  const question = { ...setScope(), limit: MOST_ROWS };
  const build = useQuery("fleet_trend", { ...question, by: "build" });
  const host = useQuery("fleet_trend", { ...question, by: "host" });
  const date = useQuery("fleet_trend", { ...question, by: "date" });
  return {
    groups: build.data && host.data && date.data && { build: build.data, host: host.data, date: date.data },
    error: build.error ?? host.error ?? date.error,
  };
}

/** The labels that tell some of the traces from others. */
export const varyingLabels = (groups: Groups): Label[] => LABELS.filter((label) => groups[label].total > 1);
export const namedGroups = (groups: Groups, label: Label): Row[] =>
  rowsOf(groups[label]).filter((row) => row.text(label));
export const costUnit = ({ build }: Groups) =>
  build.fields.find(({ name }) => name === "inc")?.unit ?? "count";

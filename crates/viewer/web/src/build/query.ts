// What the parts of the Build page share.

import { computed, signal } from "@preact/signals";
import { useQuery } from "../api/useQuery";
import { type Row, rowsOf } from "../model/table";
import { hasTime, landmark, landmarkView, layout, scopeOf, summary } from "../state/store";

/** Tables cover the selection but not the zoom, so that they keep still when one of their rows is zoomed to. */
export const buildScope = computed(() => scopeOf(layout.value.selection));

/** The row of a table, or the process in the tree, whose details show. */
export const pickedRow = signal<Row | null>(null);

export const hasProcessTree = () => hasTime() && (landmarkView("processes")?.rows ?? 0) > 1;

/** Whether processes are all that the trace tells of where CPU time went, as with `--preset overview`. */
export const isOverviewOnly = () => hasProcessTree() && !summary.value.views.some((view) => view.has_stacks);

export function useTotals() {
  const question = { ...buildScope.value, view: landmark("build_overview"), where: ["section = total"] };
  const { data, error } = useQuery("rows", question);
  const total = data && rowsOf(data)[0];
  return { total, error, isEmpty: data !== undefined && !total?.number("count") };
}

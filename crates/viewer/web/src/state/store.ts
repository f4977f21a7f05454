// The open traces and the current layout, kept in step with the URL and the browser's history.

import { batch, computed, signal } from "@preact/signals";
import { ask, generation } from "../api/client";
import type { Landmarks, Scope, Summary, View } from "../api/types";
import { type Range, fit, span } from "../model/range";
import { notifyFailure } from "../ui/output";
import { notify } from "../ui/Toast";
import { INITIAL, type Layout, decode, encode } from "./layout";

export const summaries = signal<Summary[]>([]);
export const layout = signal(INITIAL);
export const notes = signal("");
/** Whether the program failed to take the latest of them. */
export const areNotesUnsaved = signal(false);

export const trace = computed(() => (summaries.value[layout.value.trace] ? layout.value.trace : 0));
export const summary = computed(() => {
  const current = summaries.value[trace.value];
  if (!current) throw new Error("No trace is open.");
  return current;
});
export const viewNamed = (name: string): View | undefined =>
  summary.value.views.find((view) => view.name === name);

/** The name of a view that a page is built on. */
export const landmark = (which: keyof Landmarks): string => summary.value.landmarks[which];
export const landmarkView = (which: keyof Landmarks) => viewNamed(landmark(which));

export const hasHeap = () => !!landmarkView("heap_by_owner")?.rows;
export const isSet = () => summary.value.main_source === landmark("set_costs");
/** A profile of totals, a heap snapshot or a set has none. */
export const hasTime = () => summary.value.has_times;
export const hasProcesses = () => !!landmarkView("processes")?.rows;

/** A trimmed trace keeps its times, so it begins later than 0. */
export const wholeRange = computed<Range>(() => {
  const shown = layout.value.page === "compare" ? summaries.value : [summary.value];
  const from = Math.min(...shown.map((each) => each.start_ns));
  return [from, Math.max(from + 1, ...shown.map((each) => each.duration_ns))];
});

/** What graphs are fetched for. */
export const settledRange = computed<Range>(() =>
  fit(layout.value.zoom ?? wholeRange.value, wholeRange.value),
);
const movingRange = signal<Range | null>(null);
/** What graphs show. It runs ahead of `settledRange` while the wheel turns. */
export const visibleRange = computed(() => movingRange.value ?? settledRange.value);
/** The selection while it is being dragged. */
export const draftSelection = signal<Range | null>(null);

export function scopeOf(range: Range | null): Scope {
  const { processes, page, heap } = layout.value;
  return {
    trace: trace.value,
    processes,
    // Two runs of a program share its name, but not its pid.
    pids_of: page === "compare" ? trace.value : undefined,
    priorities: heap.priorities || undefined,
    from_ns: range?.[0],
    to_ns: range?.[1],
  };
}
/** Tables cover the selection, or else what is in view. */
export const tableScope = computed(() => scopeOf(layout.value.selection ?? layout.value.zoom));
export const graphScope = computed(() => scopeOf(settledRange.value));

/** A `minor` change, such as opening a row, is not a step for Back to undo. */
export function update(change: Partial<Layout>, minor = false): void {
  const next = { ...layout.peek(), ...change };
  const text = encode(next);
  if (text === encode(layout.peek())) return;
  layout.value = next;
  history[minor ? "replaceState" : "pushState"](null, "", `#${encodeURIComponent(text)}`);
}

const SETTLE_MS = 40;
const GESTURE_MS = 800;
let settling: number | undefined;
let lastMove = -Infinity;

/** Zooms or pans. A run of moves makes one step of history. Its first is asked about at once, and the rest when they pause. */
export function moveTo(range: Range): void {
  const isFirst = movingRange.peek() === null && performance.now() - lastMove > 2 * SETTLE_MS;
  movingRange.value = range;
  clearTimeout(settling);
  settling = window.setTimeout(
    () => {
      update(
        { zoom: span(range) < span(wholeRange.peek()) ? range : null },
        performance.now() - lastMove < GESTURE_MS,
      );
      movingRange.value = null;
      lastMove = performance.now();
    },
    isFirst ? 0 : SETTLE_MS,
  );
}

export function zoomToSelection(): void {
  const { selection } = layout.peek();
  if (selection) update({ zoom: fit(selection, wholeRange.peek()), selection: null });
}

export function showEverything(): void {
  clearTimeout(settling);
  movingRange.value = null;
  update({ zoom: null, selection: null });
}

const writer = { page: String(Math.random()), number: 0, loaded: "" };

/** The program keeps them beside its other data, so that they outlast the page and the program. */
export function writeNotes(text: string): void {
  notes.value = text;
  ask("notes", { ...writer, number: writer.number++, text }).then(
    (others) => {
      areNotesUnsaved.value &&= text !== notes.peek();
      const own = notes.peek().split("\n");
      const lacking = others.filter((line) => !own.includes(line));
      if (lacking.length === 0) return;
      writeNotes([...lacking, ...own].join("\n"));
      notify("The notes were also changed elsewhere. Those lines are now at the top.");
    },
    (error: unknown) => {
      areNotesUnsaved.value = true;
      notifyFailure(error);
    },
  );
}

export async function askSummaries(): Promise<Summary[]> {
  const first = await ask("summary", {});
  return first.titles.length > 1 ? [first, await ask("summary", { trace: 1 })] : [first];
}

/** For when the open traces have been replaced, as by loading symbols. */
export function reopen(opened: Summary[]): void {
  batch(() => {
    summaries.value = opened;
    generation.value++;
  });
}

function load(text: string): void {
  const decoded = decode(text);
  if (!decoded) notify("The layout in this link is damaged, so it was left out.");
  layout.value = decoded ?? INITIAL;
}

/** Starts from the layout in the URL, or else from the one saved in the trace. */
export function open(opened: Summary[]): void {
  summaries.value = opened;
  const [saved] = opened;
  notes.value = writer.loaded = saved?.notes ?? "";
  const restore = () => {
    const linked = new URLSearchParams(`layout=${location.hash.slice(1)}`).get("layout") ?? "";
    load(location.href.includes("#") ? linked : (saved?.layout ?? ""));
  };
  restore();
  addEventListener("popstate", restore);
  addEventListener("beforeunload", (event) => {
    if (areNotesUnsaved.peek()) event.preventDefault();
  });
}

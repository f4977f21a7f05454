// From the stack window's settings to the question that the server is asked.

import { signal } from "@preact/signals";
import type { Patterns, StackInfo, StackQuery } from "../api/types";
import type { Failure } from "../api/client";
import { chosenConditions } from "../set/query";
import type { StackSettings } from "../state/layout";
import { CPU_VIEW } from "../state/navigate";
import { isSet, layout, summary } from "../state/store";

/** The name last clicked. It becomes the focus on going to another tab. */
export const picked = signal("");

export const THREAD_TIME = "thread_time";

/** These hold the rows of other sources, so they are listed only when a panel opened them. */
const REPEATS = ["cpu_sampled", "cpu_precise", THREAD_TIME];

export function stackSources(): { value: string; label: string }[] {
  const { views } = summary.value;
  const current = layout.value.stacks.source;
  const sources = views.filter(({ name, has_stacks, rows }) =>
    name === current
      ? name !== THREAD_TIME
      : name === "samples"
        ? rows > 0
        : has_stacks && !REPEATS.includes(name),
  );
  const hasWaits = views.some((view) => view.name === "waits" && view.rows > 0);
  return [
    ...sources.map((view) => ({ value: view.name, label: view.title })),
    ...(hasWaits ? [{ value: THREAD_TIME, label: "Thread time" }] : []),
  ];
}

export function sourceOf({ source }: StackSettings): string {
  const all = stackSources().map(({ value }) => value);
  const { main_source } = summary.value;
  return source || (all.includes(main_source) ? main_source : (all[0] ?? main_source));
}

export const isOfHeap = (settings: StackSettings) => sourceOf(settings).startsWith("heap_");
/** A set keeps only names, and a heap's frames are types. Neither has symbols to load or source to show. */
export const hasCode = (settings: StackSettings) => !isSet() && !isOfHeap(settings);

/** The view whose graph shows when a source's cost fell. */
export function graphOf({ event }: StackSettings, source: string): string {
  if (source === THREAD_TIME) return "slices";
  return source === "samples" && !event ? CPU_VIEW : source;
}

export function patternsOf({ group, fold, include, exclude, foldPercent }: StackSettings): Patterns {
  return { group: group ? [group] : [], fold, include, exclude, fold_percent: foldPercent };
}

/** The traces chosen in one set mean nothing in another. */
export const isNarrowedSet = () => isSet() && layout.value.page !== "compare";

export function stackQuery(settings: StackSettings): StackQuery {
  const { weight, event, where, flatten, drills } = settings;
  return {
    source: sourceOf(settings),
    weight: weight || undefined,
    event: event || undefined,
    where: isNarrowedSet() ? [...chosenConditions(), ...where] : where,
    flatten,
    drills,
    patterns: patternsOf(settings),
  };
}

export interface Outcome {
  data?: StackInfo;
  error?: Failure;
}

/** What each tab of the stack window is given. */
export interface TabProps {
  query: StackQuery;
  settings: StackSettings;
  /** Passes the totals, or a bad pattern, up to the window. */
  onOutcome: (outcome: Outcome) => void;
}

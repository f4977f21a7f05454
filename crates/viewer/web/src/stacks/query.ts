// From the stack window's settings to the question that the server is asked.

import { signal } from "@preact/signals";
import type { StackInfo, StackQuery } from "../api/parts";
import type { Patterns, View } from "../api/types";
import type { Failure } from "../api/client";
import { fieldInRole } from "../model/table";
import { chosenConditions } from "../set/query";
import type { StackSettings } from "../state/layout";
import { isSet, layout, summary, viewNamed } from "../state/store";

/** The name last clicked. It becomes the focus on going to another tab. */
export const picked = signal("");

/** A view that repeats the stacks of others is listed only when its panel opened it. */
export function stackSources(): { value: string; label: string }[] {
  const current = layout.value.stacks.source;
  return summary.value.views
    .filter(({ name, offers_stacks }) => offers_stacks || name === current)
    .map((view) => ({ value: view.name, label: view.title }));
}

export function sourceOf({ source }: StackSettings): string {
  const all = stackSources().map(({ value }) => value);
  const { main_source } = summary.value;
  return source || (all.includes(main_source) ? main_source : (all[0] ?? main_source));
}

export const sourceView = (settings: StackSettings) => viewNamed(sourceOf(settings));

export const isOfHeap = (settings: StackSettings) => sourceView(settings)?.frames === "types";
/** Mere names and types have no symbols to load or source to show. */
export const hasCode = (settings: StackSettings) => sourceView(settings)?.frames === "code";

/** The view whose graph shows when a source's cost fell, if its rows have times. */
export function graphOf(settings: StackSettings): View | undefined {
  const source = sourceView(settings);
  if (!source) return undefined;
  // The declared graph is of the usual sampling event alone.
  const isOtherEvent = settings.event !== "" && fieldInRole(source.fields, "sample_kind") !== undefined;
  const view = isOtherEvent ? source : viewNamed(source.stack_graph);
  return view && fieldInRole(view.fields, "start") && view;
}

export function patternsOf({ group, fold, include, exclude, foldPercent }: StackSettings): Patterns {
  return { group: group ? [group] : [], fold, include, exclude, fold_percent: foldPercent };
}

/** Whether patterns or drills may leave samples out. */
export const dropsSamples = ({ include, exclude, drills }: StackSettings) =>
  include !== "" || exclude !== "" || drills.length > 0;

/** The traces chosen in one set mean nothing in another. */
export const isNarrowedSet = () => isSet() && layout.value.page !== "compare";

export function stackQuery(settings: StackSettings): StackQuery {
  const { weight, event, where, flatten, interpreter, drills } = settings;
  return {
    source: sourceOf(settings),
    weight: weight || undefined,
    event: event || undefined,
    where: isNarrowedSet() ? [...chosenConditions(), ...where] : where,
    flatten,
    interpreter,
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

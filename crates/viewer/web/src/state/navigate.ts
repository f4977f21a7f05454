// Steps from one part of the viewer to another.

import { computed } from "@preact/signals";
import type { Link } from "../api/types";
import { type Range, span, withMargin } from "../model/range";
import { INITIAL, type Panel, type StackSettings, newPanel } from "./layout";
import { landmark, landmarkView, layout, summary, update, viewNamed, wholeRange } from "./store";

/** The panels of waiters and of holders, for every lock or for the one that meets a condition. */
function lockPanels(condition: string | null): Panel[] {
  const groupings = [
    { view: landmarkView("locks"), by: ["held_in", "stack"] },
    { view: landmarkView("lock_holders"), by: ["state", "stack"] },
  ];
  return groupings.flatMap(({ view, by }) =>
    view ? { ...newPanel(view), ...(condition ? { by, where: [condition] } : { by: ["lock", ...by] }) } : [],
  );
}

/** Those of the page that is shown. */
export const panels = computed<Panel[]>(() => {
  if (layout.value.page === "locks") return layout.value.lockPanels ?? lockPanels(null);
  const filled = summary.value.views.filter((view) => view.rows > 0);
  const first =
    [landmark("sampled_cpu"), summary.value.main_source, landmark("counters")]
      .map(viewNamed)
      .find((view) => view?.rows) ??
    filled.find((view) => view.graph) ??
    filled[0];
  return layout.value.panels ?? (first ? [newPanel(first)] : []);
});

export function updatePanel(view: string, change: Partial<Panel>, minor = false): void {
  const changed = panels.value.map((panel) => (panel.view === view ? { ...panel, ...change } : panel));
  update(layout.value.page === "locks" ? { lockPanels: changed } : { panels: changed }, minor);
}

export function closePanel(view: string): void {
  update({ panels: panels.value.filter((panel) => panel.view !== view) });
}

/** The panels with this view's on top, where it is seen at once. */
function panelsWith(name: string): Panel[] {
  const view = viewNamed(name);
  const panel = panels.value.find((each) => each.view === name) ?? (view && newPanel(view));
  const others = layout.value.page === "timeline" ? panels.value : (layout.value.panels ?? []);
  return panel ? [panel, ...others.filter((each) => each.view !== name)] : others;
}

export const showView = (name: string) => update({ page: "timeline", panels: panelsWith(name) });

export function updateStacks(change: Partial<StackSettings>, minor = false): void {
  update({ stacks: { ...layout.value.stacks, ...change } }, minor);
}

export function showStacks(source: string, where: string[]): void {
  update({ page: "stacks", stacks: { ...INITIAL.stacks, source, where } });
}

/** Selects a range, with a margin of its surroundings in view. */
const around = (range: Range) => ({ selection: range, zoom: withMargin(range, wholeRange.value) });

export function showChain(thread: number | string | null, range?: Range | null): void {
  update({
    page: "chain",
    chainThread: thread,
    chainAt: null,
    ...(range && span(range) > 0 && around(range)),
  });
}

/** Walks the one wait that a thread was in at a time. */
export const showWait = (tid: number, time: number, wait?: Range) =>
  update({ page: "chain", chainThread: tid, chainAt: Math.round(time), ...(wait && around(wait)) });

export const showLock = (condition: string | null) =>
  update({ page: "locks", lockPanels: lockPanels(condition) });

/** Opens the evidence for a finding. */
export function follow({ page, view, pid, tid, focus, range }: Link): void {
  const scope = pid === null ? {} : { processes: [String(pid)] };
  if (page === "view")
    update({ ...scope, page: "timeline", panels: panelsWith(view ?? landmark("sampled_cpu")) });
  else if (page === "chain") showChain(tid, range);
  else if (page === "locks") showLock(focus);
  else if (page === "heap")
    update({ ...scope, page, heap: { ...layout.value.heap, where: [], object: focus ?? "" } });
  else if (page === "overview" || page === "build") update({ ...scope, page });
  else {
    const tab = focus ? "caller-callee" : "by-name";
    update({ ...scope, page, stacks: { ...INITIAL.stacks, source: view ?? "", focus: focus ?? "", tab } });
  }
}

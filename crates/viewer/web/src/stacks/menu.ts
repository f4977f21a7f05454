// What can be done with a name, in any view of the stack window.

import { appended, entryOf, itemFor, itemForModule, prepended, splitFrame } from "../model/patterns";
import { showTrend } from "../set/query";
import { NO_PATTERNS, type StackSettings, type StackTab } from "../state/layout";
import { updateStacks } from "../state/navigate";
import { isSet, layout, summary } from "../state/store";
import type { Action, Sections } from "../ui/Menu";
import { hasCode, patternsOf, picked } from "./query";

export function showIn(tab: StackTab, focus: string): void {
  picked.value = focus;
  updateStacks({ tab, focus });
}

const JUMPS: [StackTab, string][] = [
  ["caller-callee", "Show callers and callees"],
  ["by-name", "Show in By name"],
  ["tree", "Show in the call tree"],
  ["flame", "Show in the flame graph"],
  ["source", "Show source"],
];

export function nameMenu(name: string, selected = [name]): Sections {
  const settings = layout.value.stacks;
  const { group, fold, include, exclude } = settings;
  const entry = entryOf(name);
  const { module } = splitFrame(entry ?? name);
  const edit = (label: string, change: Partial<StackSettings>, hint: string): Action => ({
    label,
    hint,
    run: () => updateStacks(change),
  });
  const each = selected.map((one) => itemFor([one])).join(";");
  const drill = (only_exclusive: boolean) => ({
    drills: [...settings.drills, { patterns: patternsOf(settings), name, only_exclusive }],
    include: NO_PATTERNS.include,
    exclude: NO_PATTERNS.exclude,
  });
  const isDiff = layout.value.page === "compare" && !settings.sideBySide;
  const hasSource =
    !isDiff &&
    hasCode(settings) &&
    summary.value.has_source_lines &&
    splitFrame(name).module !== null &&
    !name.endsWith("!?");
  const jumps: Action[] = JUMPS.filter(
    ([tab]) => tab !== settings.tab && (tab !== "source" || hasSource),
  ).map(([tab, label]) => ({
    label,
    run: () => showIn(tab, name),
  }));
  if (isSet()) jumps.push({ label: "Show its trend", run: () => showTrend(name) });
  // The other trace has no task with this one's id.
  const isOfOneSide = layout.value.page === "compare" && /^(Process\d* .*|Thread )\(\d+\)/.test(name);
  if (name === "ROOT" || isOfOneSide) return [jumps];
  return [
    jumps,
    [
      edit(
        "Include",
        { include: appended(include, itemFor(selected)) },
        "Keep only the samples that pass through this.",
      ),
      edit("Exclude", { exclude: appended(exclude, each) }, "Drop the samples that pass through this."),
      edit("Fold", { fold: appended(fold, each) }, "Give its cost to its caller."),
    ],
    [
      module !== null &&
        edit(
          `Fold module ${module}`,
          { fold: appended(fold, itemForModule(module)) },
          "Give the cost of all its functions to their callers.",
        ),
      module !== null &&
        edit(
          `Group module ${module}`,
          { group: prepended(group, `${itemForModule(module)}->${module}`) },
          "Show all its functions as one.",
        ),
      entry !== null &&
        edit(
          "Ungroup",
          { group: prepended(group, `${itemFor([entry])}->`) },
          "Show this function under its own name.",
        ),
    ],
    [
      edit("Drill into", drill(false), "Make its samples 100%, and keep to them however they are regrouped."),
      edit("Drill into its own cost", drill(true), "The same, with only the samples that end in it."),
    ],
  ];
}

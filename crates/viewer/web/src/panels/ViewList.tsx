// Every view, in WPA's groups, with a preview or the reason why it is empty.

import { useEffect, useState } from "preact/hooks";
import { ask, untilIdle } from "../api/client";
import type { View } from "../api/types";
import { stacked } from "../model/series";
import { stage } from "../state/live";
import { panels, showView } from "../state/navigate";
import { hasTime, isSet, landmarkView, layout, summary, trace } from "../state/store";

const BUCKETS = 32;
const compact = new Intl.NumberFormat("en-US", { notation: "compact" });

const previews = new Map<string, Promise<number[]>>();
let queue: Promise<unknown> = Promise.resolve();

/** Previews are fetched once and one at a time, so that they never hold up what the user asked for. */
function previewOf(trace: number, view: string): Promise<number[]> {
  const key = `${trace} ${view}`;
  const preview =
    previews.get(key) ??
    queue
      .then(untilIdle)
      .then(() => ask("timeline", { trace, view, width: BUCKETS, split: null }))
      .then(
        (timeline) => stacked(timeline).at(-1) ?? [],
        () => [],
      );
  if (!previews.has(key)) queue = preview;
  previews.set(key, preview);
  return preview;
}

function Preview({ view, trace }: { view: string; trace: number }) {
  const [values, setValues] = useState<number[]>([]);
  useEffect(() => void previewOf(trace, view).then(setValues), [trace, view]);
  const peak = Math.max(...values);
  const bars = values.map((value, index) =>
    value > 0 ? `M${index} 1v${-Math.max(0.06, value / peak)}h1V1z` : "",
  );
  return (
    <svg class="preview" viewBox={`0 0 ${BUCKETS} 1`} preserveAspectRatio="none" aria-hidden="true">
      <path d={bars.join("")} />
    </svg>
  );
}

function Entry({ view }: { view: View }) {
  const isOpen = layout.value.page === "timeline" && panels.value.some((panel) => panel.view === view.name);
  return (
    <button
      type="button"
      class={view.empty ? "view-entry empty" : "view-entry"}
      aria-current={isOpen}
      data-hint={view.empty ? `${view.question}\n\n${view.empty.why}` : view.question}
      onClick={() => showView(view.name)}
    >
      <span class="clipped">{view.title}</span>
      <small>{view.empty ? "empty" : (view.is_estimate ? "≤ " : "") + compact.format(view.rows)}</small>
      {!view.empty && view.graph && hasTime() && stage.value !== "recording" && (
        <Preview view={view.name} trace={trace.value} />
      )}
    </button>
  );
}

export function ViewList() {
  // A set keeps only costs, so no recording would fill its other views.
  const all = summary.value.views.filter((view) => !view.empty || !isSet());
  const isFilled = (group: string) => all.some((view) => view.group === group && !view.empty);
  // The others follow as they are declared, and groups of only empty views come last.
  const first = landmarkView("sampled_cpu")?.group ?? "";
  const groups = [...new Set([first, ...all.map((view) => view.group)])].sort(
    (a, b) => Number(isFilled(b)) - Number(isFilled(a)),
  );
  return (
    <nav class="view-list" aria-label="Views">
      {groups.map((group) => {
        const views = all.filter((view) => view.group === group);
        return (
          views.length > 0 && (
            <section key={group}>
              <h3>{group}</h3>
              {views
                .toSorted((a, b) => Number(!!a.empty) - Number(!!b.empty))
                .map((view) => (
                  <Entry key={view.name} view={view} />
                ))}
            </section>
          )
        );
      })}
    </nav>
  );
}

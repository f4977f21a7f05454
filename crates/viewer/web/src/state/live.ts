// Keeps the page up with a running recording, except while the user looks at something in it.

import { computed, signal } from "@preact/signals";
import { ask, untilIdle } from "../api/client";
import type { Stage } from "../api/types";
import { askSummaries, draftSelection, layout, reopen, showEverything, summary } from "./store";

/** A summary counts the rows of every view, so most steps bring only the facts. */
const STEPS_PER_SUMMARY = 5;
const PAUSE_POLL_MS = 200;

/** Null for a finished trace. */
export const stage = signal<Stage | null>(null);
const isPaused = signal(false);
export const isFollowing = computed(() => {
  const { zoom, selection } = layout.value;
  return stage.value === "recording" && !isPaused.value && !(zoom ?? selection ?? draftSelection.value);
});

export function toggleFollowing(): void {
  isPaused.value = isFollowing.peek();
  if (!isPaused.peek()) showEverything();
}

function pauseOnRows({ target }: Event): void {
  if (target instanceof Element && target.closest("[role=grid], .flame")) isPaused.value = true;
}

/** Ends when the recording has, and its last part is shown. */
export async function followRecording(): Promise<void> {
  stage.value = "recording";
  for (const name of ["pointerdown", "keydown"]) addEventListener(name, pauseOnRows);
  try {
    for (let step = 0; stage.peek() === "recording";) {
      while (!isFollowing.peek() || document.hidden)
        await new Promise((resolve) => setTimeout(resolve, PAUSE_POLL_MS));
      const growth = await ask("await_growth", {});
      await untilIdle();
      if (!isFollowing.peek()) continue;
      const isLast = growth.stage === "over";
      if (growth.has_grown) {
        const latest = await ask("open_latest", {});
        const isWhole = isLast || step++ % STEPS_PER_SUMMARY === 0;
        reopen(isWhole ? await askSummaries() : [{ ...summary.peek(), ...latest }]);
      } else if (isLast) reopen(await askSummaries());
      if (isLast) stage.value = growth.stage;
    }
  } finally {
    stage.value = "over";
  }
}

// The keys that work everywhere, and the sheet that lists them with the others.

import { signal } from "@preact/signals";
import { hasProcessTree } from "../build/query";
import { pointerShare } from "../graphs/TimeSurface";
import { panned, zoomed } from "../model/range";
import { PAGES, type PageName } from "../state/layout";
import { stage, toggleFollowing } from "../state/live";
import {
  hasHeap,
  hasTime,
  landmarkView,
  moveTo,
  showEverything,
  summaries,
  update,
  visibleRange,
  wholeRange,
  zoomToSelection,
} from "../state/store";
import { toggleTheme } from "../state/theme";
import { openDialog } from "../ui/Dialog";

export const showsViewList = signal(true);

export const SHORTCUTS: Record<string, [keys: string[], effect: string][]> = {
  Time: [
    [["Drag"], "Select a range"],
    [["Wheel", "W", "S"], "Zoom in and out"],
    [["Shift+drag", "A", "D"], "Pan"],
    [["Z"], "Zoom to the selection"],
    [["Esc"], "Clear the selection"],
    [["0"], "Show the whole trace"],
    [["G"], "Type or paste times"],
    [["F"], "Follow a running recording, or pause"],
  ],
  Anywhere: [
    [["1 … 9"], "Go to a page"],
    [["Alt+←", "Alt+→"], "Back and forward"],
    [["/"], "Find or filter"],
    [["V"], "Show or hide the views"],
    [["N"], "Notes, and save a copy"],
    [["T"], "Light or dark"],
    [["?"], "This sheet"],
  ],
  Tables: [
    [["↑", "↓"], "Move; with Shift, select several"],
    [["←", "→"], "Collapse and expand"],
    [["*"], "Expand the hottest path"],
    [["Enter"], "Open the row"],
    [["Right click", "M"], "Filter, group, fold, drill into"],
    [["Ctrl+C"], "Copy the selected rows"],
  ],
  "Flame graph and chart": [
    [["←", "↑", "→", "↓"], "Move"],
    [["Click", "Enter"], "Zoom to a frame"],
    [["Backspace"], "Reset the zoom"],
  ],
};

/** The pages that only some traces have. */
const NEEDS: Partial<Record<PageName, () => boolean>> = {
  chain: hasTime,
  locks: () => !!landmarkView("locks")?.rows,
  events: hasTime,
  build: hasProcessTree,
  heap: hasHeap,
  compare: () => summaries.value.length > 1,
};
export const availablePages = (): PageName[] => PAGES.filter((page) => NEEDS[page]?.() ?? true);

const zoom = (factor: number) => () =>
  moveTo(zoomed(visibleRange.value, factor, pointerShare.value ?? 0.5, wholeRange.value));
const pan = (share: number) => () => moveTo(panned(visibleRange.value, share, wholeRange.value));
const focus = (selector: string) => () => document.querySelector<HTMLInputElement>(selector)?.select();

const ACTIONS: Record<string, () => void> = {
  w: zoom(0.7),
  s: zoom(1 / 0.7),
  a: pan(-0.15),
  d: pan(0.15),
  z: zoomToSelection,
  0: showEverything,
  escape: () => update({ selection: null }),
  g: focus(".time-box"),
  "/": focus(".find, .filter-box"),
  v: () => (showsViewList.value = !showsViewList.value),
  n: () => (openDialog.value = "notes"),
  t: toggleTheme,
  f: () => stage.value === "recording" && toggleFollowing(),
  "?": () => (openDialog.value = "shortcuts"),
};

export function onKeyDown(event: KeyboardEvent): void {
  const isTyping =
    event.target instanceof Element && event.target.closest("input, textarea, select, .cm-editor");
  if (
    isTyping ||
    openDialog.value ||
    event.defaultPrevented ||
    event.ctrlKey ||
    event.metaKey ||
    event.altKey
  )
    return;
  const page = availablePages()[Number(event.key) - 1];
  const action = page ? () => update({ page }) : ACTIONS[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
}

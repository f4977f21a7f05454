// What every graph shares: zooming, panning and selecting on the one time axis, and what is drawn across it.

import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { formatDuration } from "../model/format";
import { type Range, clamp, ordered, panned, shareOf, span, timeAt, zoomed } from "../model/range";
import {
  draftSelection,
  layout,
  moveTo,
  showEverything,
  summary,
  update,
  visibleRange,
  wholeRange,
  zoomToSelection,
} from "../state/store";
import { drag } from "../ui/hooks";
import { openMenu } from "../ui/Menu";
import { hideTooltip, showTooltip } from "../ui/Tooltip";

/** Where the pointer is across the graphs, as a share of their width. Keyboard zoom keeps it still. */
export const pointerShare = signal<number | null>(null);
/** When the selected row happened. */
export const markedRange = signal<Range | null>(null);

const CLICK_PX = 3;

export function placement(range: Range) {
  const [left = 0, right = 0] = range.map(
    (time) => clamp(shareOf(visibleRange.value, time), -0.01, 1.01) * 100,
  );
  return { left: `${left}%`, width: `${right - left}%` };
}

function Overlays({ isRuler }: { isRuler?: boolean }) {
  const selection = draftSelection.value ?? layout.value.selection;
  return (
    <div class="overlays">
      {summary.value.diagnostics.map(
        ({ name, severity, start_ns, end_ns }) =>
          severity === "loss" &&
          start_ns !== null && (
            <div key={name} class="lost" style={placement([start_ns, end_ns ?? start_ns])} />
          ),
      )}
      {markedRange.value && <div class="marked" style={placement(markedRange.value)} />}
      {selection && (
        <div class="selection" style={placement(selection)}>
          {isRuler && <span>{formatDuration(span(selection))}</span>}
        </div>
      )}
      {pointerShare.value !== null && (
        <div class="pointer" style={{ left: `${pointerShare.value * 100}%` }} />
      )}
    </div>
  );
}

export interface Point {
  time: number;
  y: number;
  /** The time that one pixel covers. */
  pixel: number;
}

interface Props {
  isRuler?: boolean;
  /** On a page that scrolls, the wheel zooms only with Ctrl. */
  yieldsWheel?: boolean;
  tooltip?: (point: Point) => ComponentChildren;
  /** Says whether it used the click; otherwise the click clears the selection. */
  onPick?: (point: Point) => boolean;
  children: ComponentChildren;
}

export function TimeSurface({ isRuler, yieldsWheel, tooltip, onPick, children }: Props) {
  const locate = (event: MouseEvent, box = (event.currentTarget as Element).getBoundingClientRect()) => {
    const share = clamp((event.clientX - box.left) / box.width, 0, 1);
    const range = visibleRange.peek();
    return {
      box,
      share,
      time: timeAt(range, share),
      y: event.clientY - box.top,
      pixel: span(range) / box.width,
    };
  };

  const onWheel = (event: WheelEvent) => {
    if (yieldsWheel && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { box, share } = locate(event);
    const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    const range = visibleRange.peek();
    if (sideways) moveTo(panned(range, (event.deltaX || event.deltaY) / box.width, wholeRange.value));
    else moveTo(zoomed(range, Math.exp(clamp(event.deltaY, -200, 200) / 400), share, wholeRange.value));
  };

  const onPointerDown = (down: PointerEvent) => {
    const start = locate(down);
    const range = visibleRange.peek();
    if (down.button === 1 || (down.button === 0 && down.shiftKey)) {
      down.preventDefault();
      drag(({ clientX }) =>
        moveTo(panned(range, (down.clientX - clientX) / start.box.width, wholeRange.value)),
      );
    } else if (down.button === 0) {
      const follow = (event: PointerEvent) => {
        const dragged = ordered(start.time, locate(event, start.box).time);
        draftSelection.value =
          Math.abs(event.clientX - down.clientX) > CLICK_PX && span(dragged) > 0 ? dragged : null;
      };
      drag(follow, () => {
        const selection = draftSelection.value;
        if (selection || !onPick?.(start)) update({ selection });
        draftSelection.value = null;
      });
    }
  };

  const onContextMenu = (event: MouseEvent) => {
    const isSelected = layout.value.selection !== null;
    openMenu(event, [
      [
        isSelected && { label: "Zoom to the selection", aside: "Z", run: zoomToSelection },
        isSelected && { label: "Clear the selection", aside: "Esc", run: () => update({ selection: null }) },
        { label: "Show the whole trace", aside: "0", run: showEverything },
      ],
    ]);
  };

  return (
    <div
      class="surface"
      {...{ onWheel, onPointerDown, onContextMenu }}
      onPointerMove={(event) => {
        const point = locate(event);
        pointerShare.value = point.share;
        showTooltip(event, event.buttons === 0 && tooltip?.(point));
      }}
      onPointerLeave={() => {
        pointerShare.value = null;
        hideTooltip();
      }}
    >
      {children}
      <Overlays isRuler={isRuler} />
    </div>
  );
}

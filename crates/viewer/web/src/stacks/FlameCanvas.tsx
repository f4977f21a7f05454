// Draws a flame graph, with the root on top. Only the rows on screen are painted.

import { useState } from "preact/hooks";
import type { StackInfo } from "../api/parts";
import { FrameName } from "../grid/cells";
import { changeColor, frameColor, matchColor, mutedColor } from "../model/colors";
import { type Frame, frameAt, labelsOf, neighbour } from "../model/flame";
import { formatNumber, formatPercent, signed } from "../model/format";
import { splitFrame } from "../model/patterns";
import { isDark, themeValue } from "../state/theme";
import { NARROWEST_LABELLED_PX, fillClipped, useCanvas } from "../ui/hooks";
import { TooltipLine, showTooltip } from "../ui/Tooltip";
import { useScroll } from "../ui/useScroll";

export const FLAME_ROW_PX = 19;

type Whole = Pick<StackInfo, "unit" | "total_metric">;

interface Props {
  info: Whole;
  frames: Frame[];
  isSearching: boolean;
  onZoom: (node: number) => void;
  onSelect?: (frame: Frame) => void;
  onMenu?: (at: MouseEvent | Element, frame: Frame) => void;
}

function fillOf(frame: Frame, isSearching: boolean, dark: boolean): string {
  if (frame.change !== null) return changeColor(frame.change / (Math.abs(frame.inc) || 1), dark);
  if (isSearching) return frame.matches ? matchColor(dark) : mutedColor(dark);
  if (frame.is_context) return mutedColor(dark);
  // More was given back under it than was taken.
  if (frame.inc < 0) return changeColor(-1, dark);
  return frameColor(splitFrame(frame.name).module, frame.name, dark);
}

/** Draws the first of a frame's labels that fits its box. */
export function fillLabel(
  context: CanvasRenderingContext2D,
  labels: string[],
  x: number,
  y: number,
  room: number,
) {
  if (room < NARROWEST_LABELLED_PX) return;
  const label = labels.find((each) => context.measureText(each).width <= room - 8) ?? labels.at(-1) ?? "";
  fillClipped(context, label, x + 4, y + FLAME_ROW_PX / 2, room - 8);
}

function describe({ name, inc, exc, change }: Frame, { unit, total_metric: total }: Whole) {
  const cost = (value: number) =>
    formatNumber(value, unit) +
    (change === null && total ? `  ·  ${formatPercent((100 * value) / Math.abs(total))}` : "");
  return (
    <>
      <div class="tooltip-name">
        <FrameName name={name} />
      </div>
      <TooltipLine name="With callees" value={cost(inc)} />
      <TooltipLine name="Itself" value={cost(exc)} />
      {change !== null && <TooltipLine name="Change" value={signed(formatNumber(change, unit))} />}
    </>
  );
}

export function FlameCanvas({ info, frames, isSearching, onZoom, onSelect, onMenu }: Props) {
  const depth = frames.reduce((deepest, frame) => Math.max(deepest, frame.depth), 0);
  const scroll = useScroll(depth + 1, FLAME_ROW_PX);
  const { width, height, top } = scroll;
  const [cursorNode, setCursorNode] = useState<number>();
  const cursor = frames.find((frame) => frame.node === cursorNode);
  const dark = isDark.value;

  const canvas = useCanvas(width, height, (context) => {
    const ink = themeValue("--text");
    for (const frame of frames) {
      const [x, y, room] = [frame.x * width, frame.depth * FLAME_ROW_PX - top, frame.width * width];
      if (y < -FLAME_ROW_PX || y > height) continue;
      context.fillStyle = fillOf(frame, isSearching, dark);
      context.fillRect(x, y, Math.max(0.5, room - 1), FLAME_ROW_PX - 1);
      context.fillStyle = context.strokeStyle = ink;
      // In a comparison the colours are taken, so a match is outlined.
      if (frame.matches && frame.change !== null)
        context.strokeRect(x + 0.5, y + 0.5, room - 2, FLAME_ROW_PX - 2);
      fillLabel(context, labelsOf(frame.name, frame.is_context), x, y, room);
    }
    if (!cursor) return;
    context.strokeStyle = ink;
    context.strokeRect(
      cursor.x * width + 0.5,
      cursor.depth * FLAME_ROW_PX - top + 0.5,
      cursor.width * width - 2,
      FLAME_ROW_PX - 2,
    );
  });

  const select = (frame: Frame) => {
    setCursorNode(frame.node);
    onSelect?.(frame);
  };
  const under = (event: MouseEvent) =>
    frameAt(frames, Math.floor((event.offsetY + top) / FLAME_ROW_PX), event.offsetX / width);
  const onKeyDown = (event: KeyboardEvent) => {
    const next = cursor ? neighbour(frames, cursor, event.key) : event.key.startsWith("Arrow") && frames[0];
    if (next) {
      select(next);
      scroll.reveal(next.depth);
    } else if (cursor && event.key === "Enter") onZoom(cursor.node);
    else if (cursor && event.key === "m") onMenu?.(event.target as Element, cursor);
    else if (event.key === "Backspace") onZoom(0);
    else return;
    event.preventDefault();
  };

  return (
    <div
      {...scroll.props}
      class="flame"
      tabIndex={0}
      role="img"
      aria-label={`Flame graph${cursor ? `, at ${cursor.name}` : ""}`}
      onKeyDown={onKeyDown}
    >
      <canvas
        ref={canvas}
        class="frame"
        onPointerMove={(event) => {
          const frame = under(event);
          showTooltip(event, frame && describe(frame, info));
        }}
        onClick={(event) => {
          const frame = under(event);
          if (!frame) return;
          select(frame);
          onZoom(frame.node);
        }}
        onContextMenu={(event) => {
          const frame = under(event);
          if (!frame) return;
          select(frame);
          onMenu?.(event, frame);
        }}
      />
      <div style={{ height: `${scroll.travel}px` }} />
    </div>
  );
}

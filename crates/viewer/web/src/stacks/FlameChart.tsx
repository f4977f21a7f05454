// One thread's stacks in the order of time, on the time axis that the graphs share, under the spans that it ran.

import { useRef, useState } from "preact/hooks";
import type { ChartBox } from "../api/types";
import { useQuery } from "../api/useQuery";
import { RowsTrack } from "../graphs/RowsTrack";
import { type Point, TimeSurface } from "../graphs/TimeSurface";
import { FrameName } from "../grid/cells";
import { frameColor, matchColor, mutedColor, toolColor } from "../model/colors";
import { frameAt, labelsOf, neighbour } from "../model/flame";
import { formatDuration, formatRange, plural } from "../model/format";
import { splitFrame } from "../model/patterns";
import { type Range, shareOf, span, withMargin } from "../model/range";
import type { StackSettings } from "../state/layout";
import { updateStacks } from "../state/navigate";
import { graphScope, landmark, showEverything, update, visibleRange, wholeRange } from "../state/store";
import { isDark, themeValue } from "../state/theme";
import { Select } from "../ui/controls";
import { useCanvas, useSize } from "../ui/hooks";
import { openMenu } from "../ui/Menu";
import { Caveat, Placeholder, Standing } from "../ui/messages";
import { TooltipLine } from "../ui/Tooltip";
import { useScroll } from "../ui/useScroll";
import { FLAME_ROW_PX, fillLabel } from "./FlameCanvas";
import { nameMenu } from "./menu";
import { type TabProps, dropsSamples, picked, sourceOf } from "./query";
import { useOutcome } from "./useOutcome";

/** A box in the rows of the whole chart, with its times as `x` and `width`. */
function place(box: ChartBox, names: string[], kind: "span" | "frame", firstRow: number) {
  const range: Range = [box.from_ns, box.to_ns];
  const [title, role] = box.name === null ? ["waiting", "wait"] : [names[box.name] ?? "", kind];
  return { ...box, title, role, range, depth: firstRow + box.depth, x: range[0], width: span(range) };
}
type Box = ReturnType<typeof place>;

const rowsIn = (boxes: { depth: number }[]) =>
  boxes.reduce((most, { depth }) => Math.max(most, depth + 1), 0);

function fillOf({ title, role }: Box, sought: string, dark: boolean): string {
  if (sought) return title.toLowerCase().includes(sought.toLowerCase()) ? matchColor(dark) : mutedColor(dark);
  if (role === "wait") return mutedColor(dark);
  return role === "span" ? toolColor(title, dark) : frameColor(splitFrame(title).module, title, dark);
}

function Figures({ box: { title, role, range, samples, running_ns, waiting_ns } }: { box: Box }) {
  return (
    <>
      <div class="tooltip-name">
        <FrameName name={title} />
      </div>
      {role === "span" && <TooltipLine name="Span" value={formatDuration(span(range))} />}
      {samples > 0 && <TooltipLine name={plural(samples, "sample")} value={formatDuration(running_ns)} />}
      {waiting_ns > 0 && <TooltipLine name="Waiting" value={formatDuration(waiting_ns)} />}
      <div class="muted">{formatRange(range)}</div>
    </>
  );
}

/** Whether the stack window's other tabs show something else than the recorded CPU samples. */
function isRearranged(settings: StackSettings): boolean {
  const { group, fold, foldPercent, flatten, interpreter, weight, event, where } = settings;
  const choices = [group, fold, foldPercent, flatten, interpreter, weight, event, where.length];
  return choices.some(Boolean) || dropsSamples(settings) || sourceOf(settings) !== landmark("samples");
}

export function FlameChart({ settings, onOutcome }: TabProps) {
  const { thread, find } = settings;
  const surface = useRef<HTMLDivElement>(null);
  const { width } = useSize(surface);
  const question = {
    ...graphScope.value,
    thread: thread || undefined,
    width: Math.ceil(width / 100) * 100,
  };
  const { data, error } = useQuery("flame_chart", width > 0 ? question : null);
  useOutcome({ error }, onOutcome);

  const { names = [], spans = [], frames = [], threads = [] } = data ?? {};
  const spanRows = rowsIn(spans);
  const boxes = [
    ...spans.map((box) => place(box, names, "span", 0)),
    ...frames.map((box) => place(box, names, "frame", spanRows)),
  ];
  const scroll = useScroll(rowsIn(boxes), FLAME_ROW_PX);
  const [at, setAt] = useState<Box>();
  const cursor = at && frameAt(boxes, at.depth, at.x + at.width / 2);

  const [range, dark] = [visibleRange.value, isDark.value];
  const canvas = useCanvas(width, scroll.height, (context) => {
    const ink = (context.strokeStyle = themeValue("--text"));
    for (const box of boxes) {
      const x = Math.max(0, shareOf(range, box.from_ns) * width);
      const room = Math.min(width, shareOf(range, box.to_ns) * width) - x;
      const y = box.depth * FLAME_ROW_PX - scroll.top;
      if (room < 0 || y < -FLAME_ROW_PX || y > scroll.height) continue;
      context.fillStyle = fillOf(box, find, dark);
      context.fillRect(x, y, Math.max(1, room - 1), FLAME_ROW_PX - 1);
      context.fillStyle = ink;
      fillLabel(context, labelsOf(box.title), x, y, room);
      if (box === cursor) context.strokeRect(x + 0.5, y + 0.5, room - 2, FLAME_ROW_PX - 2);
    }
  });

  const boxAt = ({ time, y }: Point) => frameAt(boxes, Math.floor((y + scroll.top) / FLAME_ROW_PX), time);
  const select = (box: Box) => {
    setAt(box);
    scroll.reveal(box.depth);
    if (box.role === "frame") picked.value = box.title;
  };
  const onPick = (point: Point) => {
    const box = boxAt(point);
    if (!box) return false;
    select(box);
    update({ selection: box.range });
    return true;
  };
  const tooltip = (point: Point) => {
    const box = boxAt(point);
    return box && <Figures box={box} />;
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const next = cursor ? neighbour(boxes, cursor, event.key) : event.key.startsWith("Arrow") && boxes[0];
    if (next) select(next);
    else if (cursor && event.key === "Enter")
      update({ selection: cursor.range, zoom: withMargin(cursor.range, wholeRange.value) });
    else if (cursor?.role === "frame" && event.key === "m")
      openMenu(event.target as Element, nameMenu(cursor.title));
    else if (event.key === "Backspace") showEverything();
    else return;
    event.preventDefault();
  };

  const choices = threads.map(({ key, title, cpu_ns }) => ({
    value: key,
    label: `${title}, ${formatDuration(cpu_ns)}`,
  }));
  const gutter = <p class="muted">{scroll.travel > 0 && "Scroll here for deeper frames."}</p>;
  return (
    <div class="stacked">
      <div class="toolbar">
        <Select
          label="Thread"
          choices={choices}
          value={data?.thread?.key ?? ""}
          onChange={(next) => updateStacks({ thread: next })}
        />
        <span class="muted">
          Click a box to select its time. Neighbouring samples in one function make one box.
        </span>
      </div>
      {isRearranged(settings) && (
        <Caveat>
          The chart has CPU samples and waits as they were recorded. The source, filters, patterns and drills
          apply to the other tabs.
        </Caveat>
      )}
      <RowsTrack kind="flame-chart" scroll={scroll} gutter={gutter}>
        <TimeSurface {...{ tooltip, onPick }}>
          <div
            ref={surface}
            class="fill"
            tabIndex={0}
            role="img"
            aria-label={`Flame chart${cursor ? `, at ${cursor.title}` : ""}`}
            onKeyDown={onKeyDown}
          >
            <canvas ref={canvas} />
          </div>
          <Standing hasAnswer={!!data} error={error} />
          {data && boxes.length === 0 && <Placeholder>This thread has no samples in this range.</Placeholder>}
        </TimeSurface>
      </RowsTrack>
    </div>
  );
}

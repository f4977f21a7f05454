import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { formatTime } from "../model/format";
import { CLOCK_FROM_NS, type Range, shareOf, ticks } from "../model/range";
import { landmarkView, summary, visibleRange } from "../state/store";
import { useSize } from "../ui/hooks";
import { isNear, markLines, useMarks } from "./marks";
import { type Point, TimeSurface, placement } from "./TimeSurface";

export function Ticks({ range }: { range: Range }) {
  const element = useRef<HTMLDivElement>(null);
  const { width } = useSize(element);
  const { step, times } = ticks(range, width / 100);
  const label = (time: number) => formatTime(time, step, range[1] >= CLOCK_FROM_NS);
  return (
    <div ref={element} class="ticks">
      {times.map((time) => (
        <span key={time} style={{ left: `${shareOf(range, time) * 100}%` }}>
          {(1 - shareOf(range, time)) * width > label(time).length * 7 && label(time)}
        </span>
      ))}
    </div>
  );
}

/** The time axis, with the trace's marks. `children` fill the corner beside it. */
export function Ruler({ children, yieldsWheel }: { children?: ComponentChildren; yieldsWheel?: boolean }) {
  const { marks } = useMarks(landmarkView("marks"));
  const tooltip = (point: Point) => {
    const loss = summary.value.diagnostics.find(
      ({ severity, start_ns, end_ns }) =>
        severity === "loss" && start_ns !== null && isNear(point, start_ns, end_ns ?? start_ns),
    );
    return markLines(marks, point) ?? loss?.message ?? formatTime(point.time, point.pixel);
  };

  return (
    <div class="track ruler">
      <div class="gutter">{children}</div>
      <TimeSurface isRuler tooltip={tooltip} yieldsWheel={yieldsWheel}>
        <Ticks range={visibleRange.value} />
        {marks.map(({ time }, index) => (
          <i key={index} class="mark" style={{ left: placement([time, time]).left }} />
        ))}
      </TimeSurface>
    </div>
  );
}

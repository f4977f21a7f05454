import type { View } from "../api/types";
import { plural } from "../model/format";
import { hasTime, settledRange, update } from "../state/store";
import { Counters } from "./Counters";
import { Lanes } from "./Lanes";
import { markLines, useMarks } from "./marks";
import { type GraphProps, SeriesGraph } from "./SeriesGraph";
import { type Point, TimeSurface, placement } from "./TimeSurface";

type Props = Omit<GraphProps, "view" | "split">;

function Marks({ view, where }: Props & { view: View }) {
  const { marks, total } = useMarks(view, where);
  const tooltip = (point: Point) => markLines(marks, point);
  const onPick = ({ time }: Point) => {
    const index = marks.findLastIndex((mark) => mark.time <= time);
    const [from, to] = [marks[index]?.time, marks[index + 1]?.time ?? settledRange.value[1]];
    if (from === undefined || from >= to) return false;
    update({ selection: [from, to] });
    return true;
  };
  return (
    <div class="track marks">
      <div class="gutter muted">
        {total > marks.length && `First ${marks.length} of `}
        {plural(total, "mark")}
      </div>
      <TimeSurface tooltip={tooltip} onPick={onPick}>
        {marks.map(({ time, text }, index) => (
          <span key={index} class="flag" style={placement([time, marks[index + 1]?.time ?? Infinity])}>
            {text}
          </span>
        ))}
      </TimeSurface>
    </div>
  );
}

/** The graph that a view declares. A chart is split by `split` if that is given. */
export function ViewGraph({ view, split, ...rest }: Props & { view: View; split?: string }) {
  if (!view.graph || !hasTime()) return null;
  const { kind, by } = view.graph;
  if (kind === "marks") return <Marks view={view} {...rest} />;
  if (kind === "lanes") return <Lanes view={view} {...rest} />;
  if (kind === "line" && by !== null) return <Counters view={view} {...rest} />;
  return <SeriesGraph view={view.name} split={split ?? by} kind={kind} {...rest} />;
}

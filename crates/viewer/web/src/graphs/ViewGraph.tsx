import type { View } from "../api/types";
import { plural } from "../model/format";
import { Counters } from "./Counters";
import { Lanes } from "./Lanes";
import { markLines, useMarks } from "./marks";
import { type GraphProps, SeriesGraph } from "./SeriesGraph";
import { type Point, TimeSurface, placement } from "./TimeSurface";

type Props = Omit<GraphProps, "view" | "split">;

function Marks({ view, where }: Props & { view: string }) {
  const { marks, total } = useMarks(view, where);
  const tooltip = (point: Point) => markLines(marks, point);
  return (
    <div class="track marks">
      <div class="gutter muted">
        {total > marks.length && `First ${marks.length} of `}
        {plural(total, "mark")}
      </div>
      <TimeSurface tooltip={tooltip}>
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
  if (!view.graph) return null;
  const { kind, by } = view.graph;
  if (kind === "marks") return <Marks view={view.name} {...rest} />;
  if (kind === "lanes") return <Lanes view={view.name} split={by ?? "process"} {...rest} />;
  if (kind === "line") return <Counters view={view.name} {...rest} />;
  return <SeriesGraph view={view.name} split={split ?? by} {...rest} />;
}

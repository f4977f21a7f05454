import type { PivotNode } from "../api/parts";
import { useQuery } from "../api/useQuery";
import { graphScope, visibleRange } from "../state/store";
import { Standing } from "../ui/messages";
import { Chart, Legend, chartTooltip } from "./Chart";
import { TimeSurface } from "./TimeSurface";

export const BUCKETS = 300;

export interface GraphProps {
  view: string;
  split: string | null;
  where?: string[];
  highlight?: PivotNode;
  /** `id` is the value that was chosen, if it is a number. */
  onFilter?: (condition: string, id?: number | null) => void;
  yieldsWheel?: boolean;
}

interface Props extends GraphProps {
  top?: number;
  kind?: "area" | "line";
}

export function SeriesGraph({
  view,
  split,
  where,
  highlight,
  onFilter,
  top = 6,
  kind = "area",
  yieldsWheel,
}: Props) {
  const question = { ...graphScope.value, view, where, split, top, width: BUCKETS };
  const { data, error } = useQuery("timeline", question);
  const part = useQuery("timeline", highlight ? { ...question, ...highlight } : null);
  return (
    <div class="track">
      <Legend timeline={data} onPick={onFilter} />
      <TimeSurface
        yieldsWheel={yieldsWheel}
        tooltip={data && (({ time, pixel }) => chartTooltip(data, time, pixel))}
      >
        {data && <Chart timeline={data} kind={kind} range={visibleRange.value} highlight={part.data} />}
        <Standing hasAnswer={!!data} error={error} />
      </TimeSurface>
    </div>
  );
}

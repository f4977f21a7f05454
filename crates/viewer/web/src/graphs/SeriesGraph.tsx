import type { PivotNode } from "../api/client";
import { useQuery } from "../api/useQuery";
import { graphScope, visibleRange } from "../state/store";
import { Pending } from "../ui/messages";
import { Chart, Legend, chartTooltip } from "./Chart";
import { TimeSurface } from "./TimeSurface";

export const BUCKETS = 300;

export interface GraphProps {
  view: string;
  split: string | null;
  where?: string[];
  highlight?: PivotNode;
  onFilter?: (condition: string) => void;
  yieldsWheel?: boolean;
}

interface Props extends GraphProps {
  top?: number;
}

export function SeriesGraph({ view, split, where, highlight, onFilter, top = 6, yieldsWheel }: Props) {
  const question = { ...graphScope.value, view, where, split, top, buckets: BUCKETS };
  const { data, error } = useQuery("timeline", question);
  const part = useQuery("timeline", highlight ? { ...question, ...highlight } : null);
  return (
    <div class="track">
      <Legend timeline={data} onPick={onFilter} />
      <TimeSurface
        yieldsWheel={yieldsWheel}
        tooltip={data && (({ time, pixel }) => chartTooltip(data, time, pixel))}
      >
        {data ? (
          <Chart timeline={data} kind="area" range={visibleRange.value} highlight={part.data} />
        ) : (
          <Pending error={error} />
        )}
      </TimeSurface>
    </div>
  );
}

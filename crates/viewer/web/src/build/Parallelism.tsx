// How much ran at once, with the stretches in which only one thing did.

import { useQuery } from "../api/useQuery";
import { Chart, Legend, chartTooltip } from "../graphs/Chart";
import { BUCKETS } from "../graphs/SeriesGraph";
import { type Point, TimeSurface, placement } from "../graphs/TimeSurface";
import { formatDuration } from "../model/format";
import { span } from "../model/range";
import { rowsOf } from "../model/table";
import { graphScope, landmark, scopeOf, update, visibleRange } from "../state/store";
import { Standing } from "../ui/messages";
import { TooltipLine } from "../ui/Tooltip";

const MOST_SHADED = 300;

export function Parallelism({ yieldsWheel }: { yieldsWheel?: boolean }) {
  const { data, error } = useQuery("build_parallelism", { ...graphScope.value, width: BUCKETS });
  const serial = useQuery("rows", {
    ...scopeOf(null),
    view: landmark("build_serial"),
    columns: ["name", "start_ns", "end_ns"],
    sort: { column: "duration_ns", descending: true },
    limit: MOST_SHADED,
  }).data;
  const stretches = (serial ? rowsOf(serial) : []).flatMap((row) => {
    const range = row.range();
    return range ? [{ range, name: row.text("name") }] : [];
  });
  const stretchAt = (time: number) => stretches.find(({ range }) => time >= range[0] && time < range[1]);

  const tooltip = ({ time, pixel }: Point) => {
    const stretch = stretchAt(time);
    return (
      <>
        {data && chartTooltip(data, time, pixel)}
        {stretch && (
          <TooltipLine
            color="var(--serial)"
            name={`Serial: ${stretch.name}`}
            value={formatDuration(span(stretch.range))}
          />
        )}
      </>
    );
  };
  const onPick = ({ time }: Point) => {
    const stretch = stretchAt(time);
    if (stretch) update({ selection: stretch.range });
    return stretch !== undefined;
  };

  return (
    <div class="track parallelism">
      <Legend timeline={data}>
        <button type="button" disabled>
          <i class="swatch" style={{ background: "var(--serial)" }} />
          serial stretch
        </button>
      </Legend>
      <TimeSurface {...{ tooltip, onPick, yieldsWheel }}>
        {stretches.map(({ range }) => (
          <div key={range[0]} class="serial" style={placement(range)} />
        ))}
        {data && <Chart timeline={data} kind="line" range={visibleRange.value} />}
        <Standing hasAnswer={!!data} error={error} />
      </TimeSurface>
    </div>
  );
}

// An area or line chart of one timeline.

import { type ComponentChildren, Fragment } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import uPlot from "uplot";
import type { Timeline } from "../api/types";
import { colorOf } from "../model/colors";
import { formatCount, formatDuration, formatNumber, formatRound, formatTime } from "../model/format";
import type { Range } from "../model/range";
import { type Values, bucketAt, closedLine, edges, extent, stacked, valueAt } from "../model/series";
import { useSize } from "../ui/hooks";
import { TooltipLine } from "../ui/Tooltip";

interface Props {
  timeline: Timeline;
  kind: "area" | "line";
  range: Range;
  /** Drawn in front, with the rest faded. */
  highlight?: Timeline;
}

interface Layer {
  values: Values;
  color: string;
}

/** The opacity of what is under a line. */
const TINT = "22";
const PEAK_OPACITY = "66";
const FADED = "#9aa4b240";

/** Behind the means, what they hide: the highest and the lowest readings, or the busiest moments. */
function peaksOf({ series, peaks }: Timeline): Layer[] {
  if (peaks) return [{ values: peaks.values, color: FADED }];
  return series
    .filter(({ readings }) => readings.some((reading) => reading && reading[2] > reading[1]))
    .flatMap(({ name, values, readings }) =>
      [2, 1].map((extreme) => ({
        values: values.map((value, bucket) => readings[bucket]?.[extreme] ?? value),
        color: colorOf(name) + PEAK_OPACITY,
      })),
    );
}

function layersOf(timeline: Timeline, kind: Props["kind"], highlight?: Timeline): Layer[] {
  const heights = kind === "area" ? stacked(timeline) : timeline.series.map(({ values }) => values);
  // The tallest area is painted first, so that those below it stay visible.
  const all = heights
    .map((values, index) => ({ values, color: colorOf(timeline.series[index]?.name ?? "") }))
    .reverse();
  if (!highlight) return all;
  const outline = kind === "area" ? all.slice(0, 1) : all;
  return [...outline.map(({ values }) => ({ values, color: FADED })), ...layersOf(highlight, kind)];
}

function scaleLabel(top: number, { unit, label }: Timeline): string {
  const words = label.replace(/^(bytes|value)\b ?/, "");
  return `${formatRound(top, unit)} ${top === 1 ? words.replace(/^(CPU|thread)s\b/, "$1") : words}`;
}

function plotOptions(kind: Props["kind"], colors: string[], width: number, height: number): uPlot.Options {
  const means = colors.filter((color) => color.slice(7) !== PEAK_OPACITY);
  const series = colors.map((color): uPlot.Series => ({
    ...(kind === "area"
      ? { fill: color, width: 0 }
      : {
          stroke: color,
          width: 1.5,
          spanGaps: true,
          fill: means.length <= 2 && means.includes(color) ? color.slice(0, 7) + TINT : undefined,
        }),
    paths: uPlot.paths.stepped?.({ align: 1 }),
    points: { show: false },
  }));
  return {
    width,
    height,
    // A line at either extreme needs room for its width.
    padding: kind === "line" ? [1, 0, 1, 0] : [0, 0, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    axes: [{ show: false }, { show: false }],
    scales: { x: { time: false, auto: false }, y: { auto: false } },
    series: [{}, ...series],
  };
}

export function Chart({ timeline, kind, range: [from, to], highlight }: Props) {
  const element = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const { width, height } = useSize(element);
  const matching =
    highlight?.from_ns === timeline.from_ns && highlight.to_ns === timeline.to_ns ? highlight : undefined;
  const layers = useMemo(
    () => [...peaksOf(timeline), ...layersOf(timeline, kind, matching)],
    [timeline, kind, matching],
  );
  const [low, high] = useMemo(() => extent(layers.map(({ values }) => values)), [layers]);

  // Each plot has a canvas of its own, so one is kept for as long as only its values change.
  const colors = layers.map(({ color }) => color).join(" ");
  useLayoutEffect(() => {
    if (!element.current || width === 0) return undefined;
    const made = new uPlot(
      plotOptions(kind, colors.split(" ").filter(Boolean), width, height),
      undefined,
      element.current,
    );
    plot.current = made;
    return () => {
      plot.current = null;
      made.destroy();
    };
  }, [kind, colors, width, height]);
  useLayoutEffect(() => {
    plot.current?.setData([edges(timeline), ...layers.map(({ values }) => closedLine(values))], false);
  }, [timeline, layers, kind, width, height]);
  useLayoutEffect(() => {
    plot.current?.setScale("x", { min: from, max: to });
    plot.current?.setScale("y", { min: low, max: high });
  });

  return (
    <div class="chart" role="img" aria-label={timeline.label}>
      <span class="scale">
        {timeline.series.length > 0 ? scaleLabel(high, timeline) : "Nothing in this range"}
      </span>
      <div ref={element} class="plot" />
    </div>
  );
}

export function chartTooltip(timeline: Timeline, time: number, pixel: number) {
  const bucket = bucketAt(timeline, time);
  const { peaks } = timeline;
  const figure = (value: number) => formatNumber(value, timeline.unit);
  return (
    <>
      <div class="muted">
        {formatTime(time, pixel)}
        {timeline.label !== "value" && ` · ${timeline.label}`}
      </div>
      {timeline.series.map(({ name, values, readings }) => {
        const value = valueAt(values, bucket);
        const [count = 0, low = 0, high = 0] = readings[bucket] ?? [];
        if (value === null || (value === 0 && timeline.series.length > 2)) return null;
        return (
          <Fragment key={name}>
            <TooltipLine color={colorOf(name)} name={name} value={figure(value)} />
            {high > low && (
              <div class="muted">
                Mean of {formatCount(count)} readings, from {figure(low)} to {figure(high)}
              </div>
            )}
          </Fragment>
        );
      })}
      {peaks && !!peaks.values[bucket] && (
        <TooltipLine
          color={FADED}
          name={`Peak, over ${formatDuration(peaks.over_ns)}`}
          value={figure(peaks.values[bucket])}
        />
      )}
    </>
  );
}

interface LegendProps {
  timeline?: Timeline;
  onPick?: (condition: string) => void;
  children?: ComponentChildren;
}

export function Legend({ timeline, onPick, children }: LegendProps) {
  return (
    <div class="gutter legend">
      {timeline?.series.map(({ name, condition }) => (
        <button
          key={name}
          type="button"
          disabled={!onPick || !condition}
          onClick={() => condition && onPick?.(condition)}
        >
          <i class="swatch" style={{ background: colorOf(name) }} />
          <span class="clipped">{name}</span>
        </button>
      ))}
      {children}
    </div>
  );
}

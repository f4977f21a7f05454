// Counters differ in size by many powers of ten, so each has a row and a scale of its own.

import { useMemo, useState } from "preact/hooks";
import type { Page } from "../api/types";
import { useQuery } from "../api/useQuery";
import { counterUnit, splitCounter } from "../model/counters";
import { escapeRegex, formatCell } from "../model/format";
import type { Timeline } from "../model/series";
import { duration, scopeOf, settledRange, visibleRange } from "../state/store";
import { Pending, Placeholder } from "../ui/messages";
import { useScroll } from "../ui/useScroll";
import { Chart, Legend, chartTooltip } from "./Chart";
import { RowsTrack } from "./RowsTrack";
import type { GraphProps } from "./SeriesGraph";
import { type Point, TimeSurface } from "./TimeSurface";

const ROW_PX = 40;
const FETCH_STEP = 8;
/** The most series that the server gives at once. */
const MOST_SERIES = 64;
const MOST_PROCESSES = 6;
const BUCKETS = 600;
const USUAL_INTERVAL_NS = 1e9;

type Props = Omit<GraphProps, "split">;

/** The counters in name order, and a scope wide enough to hold the readings on either side of what is in view. */
function useCounters({ view, where, highlight }: Props, page: Page) {
  const { by = [], path = [] } = highlight ?? {};
  const list = useQuery("pivot", {
    ...scopeOf(null),
    ...{ view, where, path, ...page },
    by: [...by.slice(0, path.length), "name"],
    measures: ["max(pid)", "count", "min(time_ns)", "max(time_ns)"],
    sort: { column: "name", descending: false },
  });
  const counters = (list.data?.rows ?? []).map(({ label, condition, values: [pid, count, first, last] }) => ({
    name: formatCell(label),
    note: pid === null ? "" : "mean of the processes",
    condition,
    interval: (Number(last) - Number(first)) / Math.max(1, Number(count) - 1),
  }));
  const margin = Math.round(2 * Math.max(USUAL_INTERVAL_NS, ...counters.map(({ interval }) => interval)));
  const [from, to] = settledRange.value;
  return {
    list,
    counters,
    scope: scopeOf([Math.max(0, from - margin), Math.min(duration.value + 1, to + margin)]),
  };
}

function CounterName({ name, note, onClick }: { name: string; note: string; onClick?: () => void }) {
  const { title, owner } = splitCounter(name);
  return (
    <button type="button" class="counter-name" data-hint={name} disabled={!onClick} onClick={onClick}>
      <span class="clipped">{title}</span>
      <small class="clipped">{owner || note}</small>
    </button>
  );
}

function EveryCounter({ view, where = [], onFilter, yieldsWheel }: Props) {
  const [total, setTotal] = useState(0);
  const scroll = useScroll(total, ROW_PX);
  const offset = Math.floor(scroll.first / FETCH_STEP) * FETCH_STEP;
  const limit = Math.min(MOST_SERIES, FETCH_STEP + Math.ceil(scroll.height / ROW_PX) + 1);
  const { list, counters, scope } = useCounters({ view, where }, { offset, limit });
  if (list.data && list.data.total !== total) setTotal(list.data.total);
  const listed = `name ~ ^(${counters.map(({ name }) => escapeRegex(name)).join("|")})$`;
  const question = { ...scope, view, where: [...where, listed], split: "name", buckets: BUCKETS };
  const { data, error } = useQuery(
    "timeline",
    counters.length > 0 ? { ...question, top: MOST_SERIES } : null,
  );
  const timelines = useMemo(
    () =>
      new Map<string, Timeline>(
        data?.series.map((one) => [one.name, { ...data, unit: counterUnit(one.name), series: [one] }]),
      ),
    [data],
  );

  const counterAt = (index: number) => counters[index - (list.asked?.offset ?? 0)];
  const timelineAt = (index: number) => timelines.get(counterAt(index)?.name ?? "");
  const tooltip = ({ time, y, pixel }: Point) => {
    const timeline = timelineAt(Math.floor((y + scroll.top) / ROW_PX));
    return timeline && chartTooltip(timeline, time, pixel);
  };
  const shift = { marginTop: `${-(scroll.top % ROW_PX)}px` };
  const names = scroll.indexes.map((index) => {
    const { name = "", note = "", condition } = counterAt(index) ?? {};
    return (
      <CounterName key={index} name={name} note={note} onClick={() => condition && onFilter?.(condition)} />
    );
  });

  return (
    <RowsTrack
      kind="counters"
      scroll={scroll}
      style={{ "--height": `${Math.max(1, total) * ROW_PX}px` }}
      gutter={<div style={shift}>{names}</div>}
    >
      <TimeSurface tooltip={tooltip} yieldsWheel={yieldsWheel}>
        <div class="fill" style={shift}>
          {scroll.indexes.map((index) => {
            const timeline = timelineAt(index);
            return (
              <div key={index} class="counter">
                {timeline && <Chart timeline={timeline} kind="line" range={visibleRange.value} />}
              </div>
            );
          })}
        </div>
        {list.data?.total === 0 ? (
          <Placeholder>No counter matches</Placeholder>
        ) : (
          !data && <Pending error={list.error ?? error} />
        )}
      </TimeSurface>
    </RowsTrack>
  );
}

/** The counter of the selected row, with a line for each of the largest processes if it describes processes. */
function OneCounter({ view, where, highlight }: Props) {
  const { list, counters, scope } = useCounters({ view, where, highlight }, { limit: 1 });
  const name = counters[0]?.name ?? "";
  const question = {
    ...scope,
    ...highlight,
    view,
    where,
    buckets: BUCKETS,
    split: "process",
    top: MOST_PROCESSES,
  };
  const { data, error } = useQuery("timeline", list.loading ? null : question);
  const timeline = useMemo(
    () =>
      data && {
        ...data,
        unit: counterUnit(name),
        series: data.series.map((one) => (one.name === "unknown" ? { ...one, name } : one)),
      },
    [data, name],
  );
  return (
    <div class="track one-counter">
      <Legend timeline={timeline?.series[0]?.name === name ? undefined : timeline}>
        <CounterName name={name} note="" />
      </Legend>
      <TimeSurface tooltip={timeline && (({ time, pixel }) => chartTooltip(timeline, time, pixel))}>
        {timeline ? (
          <Chart timeline={timeline} kind="line" range={visibleRange.value} />
        ) : (
          <Pending error={error} />
        )}
      </TimeSurface>
    </div>
  );
}

export function Counters(props: Props) {
  const { by, path = [] } = props.highlight ?? {};
  return by?.slice(0, path.length).includes("name") ? <OneCounter {...props} /> : <EveryCounter {...props} />;
}

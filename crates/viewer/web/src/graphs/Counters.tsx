// Counters differ in size by many powers of ten, so each has a row and a scale of its own.

import { useMemo, useState } from "preact/hooks";
import type { Page, Timeline, View } from "../api/types";
import { useQuery } from "../api/useQuery";
import { splitCounter } from "../model/counters";
import { MIXED, escapeRegex, formatCell } from "../model/format";
import { fieldInRole, hasField } from "../model/table";
import { scopeOf, settledRange, visibleRange, wholeRange } from "../state/store";
import { Placeholder, Standing } from "../ui/messages";
import { useScroll } from "../ui/useScroll";
import { Chart, Legend, chartTooltip } from "./Chart";
import { RowsTrack } from "./RowsTrack";
import type { GraphProps } from "./SeriesGraph";
import { type Point, TimeSurface } from "./TimeSurface";
import { useCounterUnits } from "./useCounterUnits";

const ROW_PX = 40;
const FETCH_STEP = 8;
/** The most series that the server gives at once. */
const MOST_SERIES = 64;
const MOST_PROCESSES = 6;
const BUCKETS = 600;
const USUAL_INTERVAL_NS = 1e9;

type Props = Omit<GraphProps, "view" | "split"> & { view: View };

/** The column that tells one counter from another. */
const nameColumn = (view: View) => view.graph?.by ?? "";

/** The counters in name order, and a scope wide enough to hold the readings on either side of what is in view. */
function useCounters({ view, where, highlight }: Props, page: Page) {
  const { by = [], path = [] } = highlight ?? {};
  const time = fieldInRole(view.fields, "start")?.name ?? "";
  const ofProcesses = hasField(view.fields, "pid") ? ["max(pid)"] : [];
  const list = useQuery("pivot", {
    ...scopeOf(null),
    ...{ view: view.name, where, path, ...page },
    by: [...by.slice(0, path.length), nameColumn(view)],
    measures: ["count", `min(${time})`, `max(${time})`, ...ofProcesses],
    sort: { column: "name", descending: false },
  });
  const counters = (list.data?.rows ?? []).map(
    ({ label, condition, values: [count, first, last, pid = null] }) => ({
      name: formatCell(label, MIXED),
      note: pid === null ? "" : "mean of the processes",
      condition,
      interval: (Number(last) - Number(first)) / Math.max(1, Number(count) - 1),
    }),
  );
  const margin = Math.round(2 * Math.max(USUAL_INTERVAL_NS, ...counters.map(({ interval }) => interval)));
  const [start, end] = wholeRange.value;
  const [from, to] = settledRange.value;
  return {
    list,
    counters,
    scope: scopeOf([Math.max(start, from - margin), Math.min(end + 1, to + margin)]),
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
  const units = useCounterUnits(view);
  const split = nameColumn(view);
  const listed = `${split} ~ ^(${counters.map(({ name }) => escapeRegex(name)).join("|")})$`;
  const question = { ...scope, view: view.name, where: [...where, listed], split, width: BUCKETS };
  const { data, error } = useQuery(
    "timeline",
    counters.length > 0 && units ? { ...question, top: MOST_SERIES } : null,
  );
  const timelines = useMemo(
    () =>
      new Map<string, Timeline>(
        data?.series.map((one) => [
          one.name,
          { ...data, unit: units?.get(one.name) ?? data.unit, series: [one] },
        ]),
      ),
    [data, units],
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
          <Standing hasAnswer={!!data} error={list.error ?? error} />
        )}
      </TimeSurface>
    </RowsTrack>
  );
}

/** The counter of the selected row, with a line for each of the largest processes if it describes processes. */
function OneCounter({ view, where, highlight }: Props) {
  const { list, counters, scope } = useCounters({ view, where, highlight }, { limit: 1 });
  const units = useCounterUnits(view);
  const name = counters[0]?.name ?? "";
  const question = {
    ...scope,
    ...highlight,
    view: view.name,
    where,
    width: BUCKETS,
    split: hasField(view.fields, "process") ? "process" : nameColumn(view),
    top: MOST_PROCESSES,
  };
  const { data, error } = useQuery("timeline", list.loading || !units ? null : question);
  const timeline = useMemo(
    () =>
      data && {
        ...data,
        unit: units?.get(name) ?? data.unit,
        series: data.series.map((one) => (one.name === "unknown" ? { ...one, name } : one)),
      },
    [data, name, units],
  );
  return (
    <div class="track one-counter">
      <Legend timeline={timeline?.series[0]?.name === name ? undefined : timeline}>
        <CounterName name={name} note="" />
      </Legend>
      <TimeSurface tooltip={timeline && (({ time, pixel }) => chartTooltip(timeline, time, pixel))}>
        {timeline && <Chart timeline={timeline} kind="line" range={visibleRange.value} />}
        <Standing hasAnswer={!!data} error={error} />
      </TimeSurface>
    </div>
  );
}

export function Counters(props: Props) {
  const { by, path = [] } = props.highlight ?? {};
  return by?.slice(0, path.length).includes(nameColumn(props.view)) ? (
    <OneCounter {...props} />
  ) : (
    <EveryCounter {...props} />
  );
}

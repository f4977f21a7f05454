// A lane for each CPU, thread, process or kind of span.

import { useRef, useState } from "preact/hooks";
import { type Request, ask } from "../api/client";
import type { Lane, View } from "../api/types";
import { useQuery } from "../api/useQuery";
import { Path } from "../grid/cells";
import { colorOf } from "../model/colors";
import { columnTitle, formatCount, formatDuration, formatRange } from "../model/format";
import { type Range, shareOf, span } from "../model/range";
import { fieldInRole } from "../model/table";
import { showWait } from "../state/navigate";
import { graphScope, scopeOf, update, visibleRange } from "../state/store";
import { fillClipped, useCanvas, useSize } from "../ui/hooks";
import { Placeholder, Standing } from "../ui/messages";
import { notifyFailure } from "../ui/output";
import { TooltipLine } from "../ui/Tooltip";
import { useScroll } from "../ui/useScroll";
import { RowsTrack } from "./RowsTrack";
import type { GraphProps } from "./SeriesGraph";
import { type Point, TimeSurface } from "./TimeSurface";

const LANE_PX = 18;
const FETCH_STEP = 16;
const FEWEST_SHOWN = 2;
const THREAD_STATES = ["running", "ready", "waiting"];

function paintLane(
  context: CanvasRenderingContext2D,
  lane: Lane,
  labels: string[],
  range: Range,
  y: number,
  width: number,
) {
  for (const [place, [start, end, index]] of lane.segments.entries()) {
    const left = Math.max(0, shareOf(range, start) * width);
    const right = Math.min(width, shareOf(range, end) * width);
    if (right < left) continue;
    const label = labels[index] ?? "";
    // Waiting is the background state of a thread, so it is drawn thin.
    const inset = label === "waiting" ? 7 : 2;
    context.fillStyle = colorOf(label);
    const [nextStart, , nextIndex] = lane.segments[place + 1] ?? [];
    const gap = nextStart === end && nextIndex === index ? 1 : 0;
    context.fillRect(left, y + inset, Math.max(1, right - left - gap), LANE_PX - 2 * inset);
    context.fillStyle = "#10141b";
    if (label !== "waiting") fillClipped(context, label, left + 4, y + LANE_PX / 2 + 0.5, right - left - 8);
  }
}

interface Props extends Omit<GraphProps, "view" | "split"> {
  view: View;
  /** The condition of the lane to mark. */
  current?: string;
  /** Shown in place of a lane's name. */
  caption?: string;
}

/** A segment is drawn from pixels and cut at the edges of the view, so its figures are asked of its rows. */
function SegmentFigures({ question }: { question: Request<"lane_rows"> }) {
  const { data, error, loading } = useQuery("lane_rows", question);
  const { label } = question;
  const rows = loading || error ? undefined : data;
  const name = rows && rows.count > 1 ? `${label} × ${formatCount(rows.count)}` : label;
  return (
    <>
      <TooltipLine color={colorOf(label)} name={name} value={rows ? formatDuration(rows.total_ns) : "…"} />
      {rows?.longest && (
        <div class="muted">
          {rows.count > 1 && `The longest, ${formatDuration(span(rows.longest))}: `}
          {formatRange(rows.longest)}
        </div>
      )}
    </>
  );
}

export function ThreadStateKey() {
  return (
    <span class="state-key">
      {THREAD_STATES.map((state) => (
        <span key={state}>
          <i class="swatch" style={{ background: colorOf(state) }} /> {state}
        </span>
      ))}
    </span>
  );
}

export function Lanes({ view, where, highlight, onFilter, current, caption }: Props) {
  const split = view.graph?.by ?? "";
  // The names of actions are often paths or URLs.
  const keepsEnds = fieldInRole(view.fields, "action")?.name === split;
  const [total, setTotal] = useState(0);
  const scroll = useScroll(total, LANE_PX);
  const surface = useRef<HTMLDivElement>(null);
  const { width } = useSize(surface);
  const offset = Math.floor(scroll.first / FETCH_STEP) * FETCH_STEP;
  const limit = FETCH_STEP + Math.ceil(scroll.height / LANE_PX / FETCH_STEP + 0.1) * FETCH_STEP;
  const question = { ...graphScope.value, view: view.name, where, width: Math.ceil(width / 100) * 100 };
  const { data, asked, error } = useQuery("lanes", width > 0 ? { ...question, offset, limit } : null);
  const part = useQuery(
    "lanes",
    highlight && width > 0 ? { ...question, ...highlight, limit: 4 * FETCH_STEP } : null,
  ).data;
  if (data && data.total !== total) setTotal(data.total);

  const range = visibleRange.value;
  const nameOf = ({ name }: Lane) => (/^\d+$/.test(name) ? `${columnTitle(split)} ${name}` : name);
  const laneAt = (index: number) => data?.lanes[index - (asked?.offset ?? 0)];
  const canvas = useCanvas(width, scroll.height, (context) => {
    for (const index of scroll.indexes) {
      const lane = laneAt(index);
      if (!lane || !data) continue;
      const y = index * LANE_PX - scroll.top;
      context.globalAlpha = part ? 0.2 : 1;
      paintLane(context, lane, data.labels, range, y, width);
      context.globalAlpha = 1;
      const lit = part?.lanes.find(({ condition }) => condition === lane.condition);
      if (part && lit) paintLane(context, lit, part.labels, range, y, width);
    }
  });

  const segmentAt = ({ time, y, pixel }: Point) => {
    const lane = laneAt(Math.floor((y + scroll.top) / LANE_PX));
    const within = (slack: number) =>
      lane?.segments.find(([start, end]) => time >= start - slack && time <= end + slack);
    const segment = within(0) ?? within(2 * pixel);
    if (!lane || !segment) return null;
    const label = data?.labels[segment[2]] ?? "";
    const tid = label === "waiting" && data?.by === "tid" ? lane.id : null;
    const range: Range = [segment[0], segment[1]];
    const inLane = [...(where ?? []), lane.condition];
    const rows = {
      ...scopeOf([range[0], Math.max(range[1], range[0] + 1)]),
      view: view.name,
      where: inLane,
      label,
    };
    return { lane, tid, range, rows };
  };
  const tooltip = (point: Point) => {
    const found = segmentAt(point);
    return (
      found && (
        <>
          <div class="muted">{nameOf(found.lane)}</div>
          <SegmentFigures question={found.rows} />
          {found.tid !== null && <div>Click to see who woke it</div>}
        </>
      )
    );
  };
  const onPick = (point: Point) => {
    const found = segmentAt(point);
    // A segment is drawn from pixels, and may stand for many waits.
    if (found?.tid) showWait(found.tid, Math.min(Math.max(point.time, found.range[0]), found.range[1]));
    else if (found)
      ask("lane_rows", found.rows).then(({ count, longest }) => {
        const selection = count === 1 && longest ? longest : found.range;
        if (span(selection) > 0) update({ selection });
      }, notifyFailure);
    return found !== null;
  };

  const names = scroll.indexes.map(laneAt).map((lane, index) => (
    <button
      key={index}
      type="button"
      class="lane-name clipped"
      aria-current={lane && lane.condition === current}
      disabled={!onFilter}
      onClick={() => lane && onFilter?.(lane.condition, lane.id)}
    >
      {lane && (caption ?? (keepsEnds ? <Path text={lane.name} /> : nameOf(lane)))}
    </button>
  ));

  return (
    <RowsTrack
      kind="lanes"
      scroll={scroll}
      style={{ "--height": `${Math.max(FEWEST_SHOWN, total) * LANE_PX}px` }}
      gutter={<div style={{ marginTop: `${-(scroll.top % LANE_PX)}px` }}>{names}</div>}
    >
      <TimeSurface tooltip={tooltip} onPick={onPick}>
        <div ref={surface} class="fill">
          <canvas ref={canvas} role="img" aria-label={`Lanes by ${split}`} />
        </div>
        <Standing hasAnswer={!!data} error={error} />
        {data?.total === 0 && <Placeholder>Nothing in this range</Placeholder>}
      </TimeSurface>
    </RowsTrack>
  );
}

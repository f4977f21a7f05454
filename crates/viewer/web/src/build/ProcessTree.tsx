// Every process as a bar in time, with its descendants in the rows beneath it.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { ask } from "../api/client";
import type { Bar, Scope } from "../api/types";
import { useQuery } from "../api/useQuery";
import { RowsTrack } from "../graphs/RowsTrack";
import { type Point, TimeSurface } from "../graphs/TimeSurface";
import { toolColor } from "../model/colors";
import { formatDuration, formatRange } from "../model/format";
import { type Range, shareOf } from "../model/range";
import { type Row, rowsOf } from "../model/table";
import { useKept } from "../state/kept";
import { graphScope, landmark, scopeOf, update, visibleRange } from "../state/store";
import { isDark, themeValue } from "../state/theme";
import { Tabs } from "../ui/controls";
import { NARROWEST_LABELLED_PX, fillClipped, useCanvas, useSize } from "../ui/hooks";
import { Placeholder, Standing } from "../ui/messages";
import { notifyFailure } from "../ui/output";
import { TooltipLine } from "../ui/Tooltip";
import { useScroll } from "../ui/useScroll";
import { pickedRow } from "./query";

const NAMED_PX = 17;
const DENSITIES = [
  { value: NAMED_PX, label: "Names" },
  { value: 5, label: "Compact" },
];
const FETCH_STEP = 4;
/** The most rows that the server gives at once. */
const MOST_ROWS = 256;
const LETTER_PX = 6.4;
const REACH_PX = 2;
const CHAIN_COLOR = "#c8432f";

const lifeOf = (bar: Bar): Range => [bar.from_ns, bar.to_ns];
/** A pid may be reused, so the times must meet too. */
const isOf = (bar: Bar, row: Row | null) =>
  row !== null &&
  bar.pid !== null &&
  bar.pid === row.number("pid") &&
  bar.from_ns <= (row.number("end_ns") ?? Infinity) &&
  bar.to_ns >= (row.number("start_ns") ?? 0);

interface Look {
  range: Range;
  picked: Row | null;
  isDark: boolean;
  rowPx: number;
  width: number;
}

/** The name, and as much of the end of the arguments as there is room for: compilers have their files there. */
function labelOf({ name, count, detail = "" }: Bar, room: number): string {
  if (count > 1) return `${name} and others`;
  const letters = Math.floor(room / LETTER_PX) - name.length - 4;
  if (detail.length <= letters) return `${name}  ${detail}`.trim();
  return letters > 4 ? `${name}  …${detail.slice(-letters)}` : name;
}

function paintRow(context: CanvasRenderingContext2D, bars: Bar[], y: number, look: Look) {
  const { range, rowPx, width } = look;
  const ink = context.strokeStyle;
  let current = "";
  for (const bar of bars) {
    const left = Math.max(0, shareOf(range, bar.from_ns) * width);
    const right = Math.min(width, shareOf(range, bar.to_ns) * width);
    if (right < left) continue;
    const length = Math.max(1, right - left - (right - left > 3 ? 1 : 0));
    const color = bar.on_chain ? CHAIN_COLOR : toolColor(bar.name, look.isDark);
    // A night has thousands of slivers, for which a colour or a label each is mostly garbage.
    if (color !== current) context.fillStyle = current = color;
    context.fillRect(left, y, length, rowPx - 1);
    if (isOf(bar, look.picked)) context.strokeRect(left + 0.5, y + 0.5, length - 1, rowPx - 2);
    if (rowPx < NAMED_PX || length < NARROWEST_LABELLED_PX) continue;
    current = "";
    context.fillStyle = bar.on_chain ? "#fff" : ink;
    fillClipped(context, labelOf(bar, length), left + 4, y + rowPx / 2, length - 6);
  }
}

function BarTooltip({ bar }: { bar: Bar }) {
  const name =
    bar.count > 1 ? `${bar.count} processes, the longest ${bar.name}` : `${bar.name} (${bar.pid ?? "?"})`;
  return (
    <>
      <TooltipLine name={name} value={formatDuration(bar.to_ns - bar.from_ns)} />
      {bar.detail && <code>{bar.detail}</code>}
      <div class="muted">{formatRange(lifeOf(bar))}</div>
      {bar.on_chain && <div>On the chain that set the total time</div>}
      {bar.count > 1 && <div class="muted">Zoom in to tell them apart</div>}
    </>
  );
}

async function showStep(bar: Bar): Promise<void> {
  const steps = await ask("rows", {
    ...scopeOf(lifeOf(bar)),
    view: landmark("build_steps"),
    where: [`pid = ${bar.pid}`],
    limit: 1,
  });
  pickedRow.value = rowsOf(steps)[0] ?? null;
}

/** The row of the tree that holds a process, which may be far below those on screen. */
async function findInTree(question: Scope & { width: number }, sought: Row) {
  for (let offset = 0; ; offset += MOST_ROWS) {
    const { rows, total_rows } = await ask("build_bars", { ...question, offset, limit: MOST_ROWS });
    const index = rows.findIndex((bars) => bars.some((bar) => isOf(bar, sought)));
    if (index >= 0) return { index: offset + index };
    if (offset + MOST_ROWS >= total_rows) return null;
  }
}

/** Each new `sought` row scrolls its process into view. */
export function ProcessTree({ sought }: { sought: { row: Row } | null }) {
  const [rowPx, setRowPx] = useKept("process tree rows", NAMED_PX);
  const [total, setTotal] = useState(0);
  const scroll = useScroll(total, rowPx);
  const surface = useRef<HTMLDivElement>(null);
  const { width } = useSize(surface);
  const question = { ...graphScope.value, width };
  const offset = Math.floor(scroll.first / FETCH_STEP) * FETCH_STEP;
  // A row of a whole night is hundreds of bars, so few are fetched beyond those on screen.
  const end = Math.ceil((scroll.top + scroll.height) / rowPx / FETCH_STEP) * FETCH_STEP;
  const limit = Math.min(MOST_ROWS, Math.max(FETCH_STEP, end - offset));
  const { data, asked, error } = useQuery("build_bars", width > 0 ? { ...question, offset, limit } : null);
  if (data && data.total_rows !== total) setTotal(data.total_rows);

  const [found, setFound] = useState<{ index: number } | null>(null);
  useLayoutEffect(() => {
    if (sought) findInTree(question, sought.row).then(setFound, notifyFailure);
    // eslint-disable-next-line react-hooks/exhaustive-deps -- a later zoom must not scroll
  }, [sought]);
  useLayoutEffect(() => {
    if (found) scroll.centre(found.index);
    // eslint-disable-next-line react-hooks/exhaustive-deps -- only a new find scrolls
  }, [found]);

  const barsAt = (index: number) => data?.rows[index - (asked?.offset ?? 0)] ?? [];
  const look = { range: visibleRange.value, picked: pickedRow.value, isDark: isDark.value };
  const canvas = useCanvas(width, scroll.height, (context) => {
    context.strokeStyle = themeValue("--text");
    context.lineWidth = 1.5;
    for (const index of scroll.indexes)
      paintRow(context, barsAt(index), index * rowPx - scroll.top + 1, { ...look, rowPx, width });
  });

  const barAt = ({ time, y, pixel }: Point) => {
    const bars = barsAt(Math.floor((y + scroll.top) / rowPx));
    const within = (slack: number) =>
      bars.find((bar) => time >= bar.from_ns - slack && time <= bar.to_ns + slack);
    return within(0) ?? within(REACH_PX * pixel);
  };
  const tooltip = (point: Point) => {
    const bar = barAt(point);
    return bar && <BarTooltip bar={bar} />;
  };
  const onPick = (point: Point) => {
    const bar = barAt(point);
    pickedRow.value = null;
    if (!bar) return false;
    if (bar.to_ns > bar.from_ns) update({ selection: lifeOf(bar) });
    if (bar.count === 1 && bar.pid !== null) showStep(bar).catch(notifyFailure);
    return true;
  };

  const key = (
    <>
      <h3>Process tree</h3>
      <p class="key">
        <i class="swatch" style={{ background: CHAIN_COLOR }} /> set the total time
      </p>
      <Tabs kind="segments" label="Row height" choices={DENSITIES} value={rowPx} onChange={setRowPx} />
      {scroll.travel > 0 && (
        <p class="muted">
          Rows {scroll.first + 1}–{scroll.first + scroll.indexes.length} of {total}. Scroll here for the rest.
        </p>
      )}
    </>
  );

  return (
    <RowsTrack
      kind="process-tree"
      scroll={scroll}
      gutter={key}
      style={data && { "--height": `${(total + 1) * rowPx}px` }}
    >
      <TimeSurface {...{ tooltip, onPick }}>
        <div ref={surface} class="fill">
          <canvas ref={canvas} role="img" aria-label="Process tree" />
        </div>
        <Standing hasAnswer={!!data} error={error} />
        {data?.total_rows === 0 && (
          <Placeholder>No process that started in the trace ran in this range</Placeholder>
        )}
      </TimeSurface>
    </RowsTrack>
  );
}

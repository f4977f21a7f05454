// An average for each build, host, day or trace, with whiskers of one standard deviation.

import { useRef } from "preact/hooks";
import type { Unit } from "../api/types";
import { widthFor } from "../grid/cells";
import { formatNumber, formatRound } from "../model/format";
import { clamp } from "../model/range";
import { type Point, levels } from "../model/trend";
import { useSize } from "../ui/hooks";
import { TooltipLine, hideTooltip, showTooltip } from "../ui/Tooltip";

const MARGIN = { left: 76, right: 16, top: 14, bottom: 26 };
const LONGEST_LABEL = 18;

interface Props {
  points: Point[];
  unit: Unit;
  /** Whether one point follows another, so that a line may join them. */
  isOrdered: boolean;
  current: string | null;
  onPick: (index: number) => void;
}

const shortened = (label: string) =>
  label.length > LONGEST_LABEL ? `…${label.slice(1 - LONGEST_LABEL)}` : label;

export function TrendChart({ points, unit, isOrdered, current, onPick }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(box);
  const lines = points.length > 0 ? levels(points) : [];
  const [low = 0, high = 1] = [lines[0], lines.at(-1)];
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const slot = (right - MARGIN.left) / points.length;
  const x = (index: number) => MARGIN.left + (index + 0.5) * slot;
  const y = (value: number) => bottom - (Math.max(0, value - low) / (high - low)) * (bottom - MARGIN.top);

  const cap = Math.min(5, slot / 3);
  const whisker = ({ mean, spread }: Point, index: number) => {
    const [from, to] = [y(mean - spread), y(mean + spread)];
    const capAt = (end: number) => `M${x(index) - cap} ${end}h${2 * cap}`;
    return spread > 0 ? `M${x(index)} ${from}V${to}${capAt(from)}${capAt(to)}` : "";
  };
  const places = points.map(({ mean }, index) => `${x(index)} ${y(mean)}`);
  const labelWidth = widthFor(Math.max(...points.map(({ label }) => shortened(label).length))) * 0.85;
  const every = Math.ceil(labelWidth / slot);
  const marked = points.findIndex(({ label }) => label === current);

  const indexAt = ({ clientX }: MouseEvent) => {
    const left = (box.current?.getBoundingClientRect().left ?? 0) + MARGIN.left;
    return clamp(Math.floor((clientX - left) / slot), 0, points.length - 1);
  };
  const explain = (event: MouseEvent) => {
    const point = points[indexAt(event)];
    showTooltip(
      event,
      point && (
        <>
          <TooltipLine name={point.label} value={formatNumber(point.mean, unit)} />
          {point.spread > 0 && <TooltipLine name="Spread" value={`± ${formatNumber(point.spread, unit)}`} />}
        </>
      ),
    );
  };
  return (
    <div
      ref={box}
      class="trend"
      onPointerMove={explain}
      onClick={(event) => onPick(indexAt(event))}
      onPointerLeave={hideTooltip}
    >
      {width > 0 && points.length > 0 && (
        <svg width={width} height={height} role="img" aria-label="Cost and its spread">
          {marked >= 0 && (
            <rect
              x={x(marked) - Math.max(1.5, slot / 2)}
              width={Math.max(3, slot)}
              y={MARGIN.top}
              height={bottom - MARGIN.top}
            />
          )}
          {lines.map((level) => (
            <g key={level}>
              <path class="level" d={`M${MARGIN.left} ${Math.round(y(level)) + 0.5}H${right}`} />
              <text x={MARGIN.left - 8} y={y(level) + 4} text-anchor="end">
                {formatRound(level, unit)}
              </text>
            </g>
          ))}
          {points.map(
            ({ label }, index) =>
              index % every === Math.floor(every / 2) &&
              x(index) + labelWidth / 2 <= width + 10 && (
                <text key={index} x={x(index)} y={height - 8} text-anchor="middle">
                  {shortened(label)}
                </text>
              ),
          )}
          {isOrdered && <path class="course" d={`M${places.join("L")}`} />}
          <path class="whiskers" d={points.map(whisker).join("")} />
          <path
            class="dots"
            stroke-width={clamp(slot / 2, 3, 8)}
            d={places.map((place) => `M${place}h0`).join("")}
          />
        </svg>
      )}
    </div>
  );
}

import { useQuery } from "../api/useQuery";
import { formatTime } from "../model/format";
import { rowsOf } from "../model/table";
import { graphScope, viewNamed } from "../state/store";
import { TooltipLine } from "../ui/Tooltip";
import type { Point } from "./TimeSurface";

const MOST_DRAWN = 500;
const REACH_PX = 6;

interface Mark {
  time: number;
  text: string;
}

export function useMarks(view: string, where?: string[]): { marks: Mark[]; total: number } {
  const question = { ...graphScope.value, processes: [], view, where, limit: MOST_DRAWN };
  const { data } = useQuery("rows", viewNamed(view)?.rows ? question : null);
  const marks = (data ? rowsOf(data) : []).map((row) => ({
    time: row.number("time_ns") ?? 0,
    text: row.text("text"),
  }));
  return { marks, total: data?.total ?? 0 };
}

export const isNear = ({ time, pixel }: Point, from: number, to = from) =>
  time > from - REACH_PX * pixel && time < to + REACH_PX * pixel;

export function markLines(marks: Mark[], point: Point) {
  const near = marks.filter(({ time }) => isNear(point, time)).slice(0, 10);
  if (near.length === 0) return null;
  return near.map(({ text, time }, index) => (
    <TooltipLine key={index} name={text} value={formatTime(time)} />
  ));
}

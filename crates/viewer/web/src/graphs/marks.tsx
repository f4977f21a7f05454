import type { View } from "../api/types";
import { useQuery } from "../api/useQuery";
import { formatTime } from "../model/format";
import { rowsOf } from "../model/table";
import { graphScope } from "../state/store";
import { TooltipLine } from "../ui/Tooltip";
import type { Point } from "./TimeSurface";

const MOST_DRAWN = 500;
const REACH_PX = 6;

interface Mark {
  time: number;
  text: string;
}

export function useMarks(view: View | undefined, where?: string[]): { marks: Mark[]; total: number } {
  const question = { ...graphScope.value, processes: [], where, limit: MOST_DRAWN };
  const { data } = useQuery("rows", view?.rows ? { ...question, view: view.name } : null);
  const label = view?.fields.find(({ name, kind }) => kind === "text" && view.main_columns.includes(name));
  const marks = (data ? rowsOf(data) : []).map((row) => ({
    time: row.range()?.[0] ?? 0,
    text: row.text(label?.name ?? ""),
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

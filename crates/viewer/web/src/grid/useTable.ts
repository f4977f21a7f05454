import { useLayoutEffect } from "preact/hooks";
import type { Answer, Request } from "../api/client";
import type { Table, TableRoute } from "../api/types";
import { useQuery } from "../api/useQuery";
import { markedRange } from "../graphs/TimeSurface";
import { type Row, rowAt } from "../model/table";
import type { Sorting } from "../state/kept";
import { useKeyedState } from "../ui/hooks";
import { usePage } from "./usePage";

type FlatRoute = { [R in TableRoute]: Answer<R> extends Table ? R : never }[TableRoute];

/** Asks for the rows on screen, and gives a `Grid` all but its columns. A refused question leaves the last table. */
export function useTable<R extends FlatRoute>(
  route: R,
  question: Request<R>,
  [sort, onSort]: Sorting = [null],
) {
  const { page, onScroll } = usePage();
  const request = { ...question, sort: sort ?? undefined };
  const { data, asked, error, loading } = useQuery(route, { ...request, ...page });
  const table: Table | undefined = data;
  const grid = {
    count: table?.total,
    row: (index: number) => rowAt(table, asked?.offset, index),
    identity: JSON.stringify({ ...request, columns: undefined }),
    origin: { route, request },
    ...{ error, loading, sort, onSort, onScroll },
  };
  return { data, asked, error, grid };
}

/** The row whose details show, and whose time the graphs mark. It goes when the table becomes another. */
export function useDetails(identity: string) {
  const [row, show] = useKeyedState<Row | null>(identity, null);
  useLayoutEffect(() => {
    if (!row) return undefined;
    markedRange.value = row.range();
    return () => void (markedRange.value = null);
  }, [row]);
  return [row, show] as const;
}

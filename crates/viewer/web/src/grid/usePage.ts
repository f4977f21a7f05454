import { useCallback, useState } from "preact/hooks";
import { windowAround } from "../model/scroll";

/** The part of a long table to ask for, and the handler that keeps it around the rows on screen. */
export function usePage() {
  const [page, setPage] = useState(windowAround(0));
  const onScroll = useCallback((first: number) => {
    const next = windowAround(first);
    setPage((old) => (old.offset === next.offset ? old : next));
  }, []);
  return { page, onScroll };
}

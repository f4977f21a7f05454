// Fetches the pages of a pivot tree that its open nodes and the rows on screen call for.

import { useLayoutEffect, useMemo, useReducer, useRef } from "preact/hooks";
import { type Failure, type Request, ask, generation, toFailure } from "../api/client";
import type { Table } from "../api/types";
import {
  type Groups,
  type Layout,
  type OpenNode,
  PAGE_ROWS,
  type PageId,
  layOut,
  lineAt,
  pageKey,
} from "../model/pivot";

export type PivotQuestion = Omit<Request<"pivot">, "path" | "offset" | "limit">;

/** The pages that have arrived for one question. */
class PageCache {
  readonly pages = new Map<string, Groups | Table>();
  readonly controller = new AbortController();
  private readonly asked = new Set<string>();
  error?: Failure;

  constructor(
    private readonly question: PivotQuestion,
    private readonly onChange: () => void,
  ) {}

  fetch(id: PageId): void {
    const key = pageKey(id);
    if (this.asked.has(key)) return;
    this.asked.add(key);
    const { measures, sort, ...rows } = this.question;
    const page = { ...rows, path: id.path, offset: id.page * PAGE_ROWS, limit: PAGE_ROWS };
    const { signal } = this.controller;
    (id.plain ? ask("rows", page, signal) : ask("pivot", { ...page, measures, sort }, signal))
      .then(
        (answer) => this.pages.set(key, answer),
        (error: unknown) => (this.error = toFailure(error)),
      )
      .finally(() => {
        if (!signal.aborted) this.onChange();
      });
  }
}

export function usePivot(
  question: PivotQuestion,
  open: OpenNode[],
  window: { offset: number; limit: number },
) {
  const [, rerender] = useReducer<number, null>((count) => count + 1, 0);
  const key = JSON.stringify([question, generation.value]);
  const cache = useMemo(
    () => new PageCache((JSON.parse(key) as [PivotQuestion])[0], () => rerender(null)),
    [key, rerender],
  );
  useLayoutEffect(() => () => cache.controller.abort(), [cache]);

  const layout = layOut(cache.pages, open);
  useLayoutEffect(() => {
    for (const id of layout.missing) cache.fetch(id);
    for (let index = window.offset; index < Math.min(layout.count, window.offset + window.limit); index++) {
      const { wanted } = lineAt(cache.pages, layout, index);
      if (wanted) cache.fetch(wanted);
    }
  });

  // The last complete tree stays on screen until the next is complete.
  const complete = useRef<{ cache: PageCache; layout: Layout }>(null);
  if (layout.missing.length === 0) complete.current = { cache, layout };
  const shown = complete.current;
  const top = shown?.cache.pages.get(pageKey({ path: [], plain: false, page: 0 }));
  return {
    top: top && "measures" in top ? top : undefined,
    count: shown?.layout.count,
    line: (index: number) =>
      shown && index >= 0 ? lineAt(shown.cache.pages, shown.layout, index).line : undefined,
    loading: layout.missing.length > 0 && !cache.error,
    error: cache.error,
  };
}

// Lays out a pivot tree of any size from the few pages of it that have been fetched.

import type { Branch, Branches, Table } from "../api/types";
import type { Row } from "./table";
import { negated, rowAt } from "./table";

export const PAGE_ROWS = 200;

export type Groups = Branches;
export type Group = Branch;
/** The open nodes under one node, by key. `plain` is set where rows lie under it, and not further groups. */
export interface OpenNode {
  key: string;
  plain: boolean;
  open: OpenNode[];
}
export interface PageId {
  path: string[];
  plain: boolean;
  page: number;
}
export type Pages = ReadonlyMap<string, Groups | Table>;

/** Neighbouring rows on screen that have one parent. */
interface Run {
  parent: Group[];
  plain: boolean;
  start: number;
  count: number;
  /** Whether its last row is open. */
  endsOpen: boolean;
}
export interface Layout {
  runs: Run[];
  count: number;
  /** Pages without which the layout is not final. */
  missing: PageId[];
}
export interface Line {
  /** The groups from the top down to this line, its own included. */
  groups: Group[];
  isOpen: boolean;
  plain?: Row;
}

export const pageKey = ({ path, page }: PageId) => JSON.stringify([page, path]);
export const pathOf = (groups: Group[]) => groups.map((group) => group.key);

/** What chooses the rows of the last group. The condition of a frame holds those of its callers. */
export const conditionsOf = (groups: Group[]) =>
  groups
    .filter((group, index) => group.condition && groups[index + 1]?.column !== group.column)
    .map((group) => group.condition);

/** What leaves out those rows alone, and not their namesakes under other groups. */
export function without(groups: Group[]): string {
  const [first = "", ...others] = conditionsOf(groups);
  return negated(others.length > 0 ? JSON.stringify([first, ...others]) : first);
}

function firstPages(path: string[], plain: boolean, open: OpenNode[]): PageId[] {
  const below = open.flatMap((node) => firstPages([...path, node.key], node.plain, node.open));
  return [{ path, plain, page: 0 }, ...below];
}

export function layOut(pages: Pages, top: OpenNode[]): Layout {
  const layout: Layout = { runs: [], count: 0, missing: [] };
  const visit = (parent: Group[], plain: boolean, open: OpenNode[]) => {
    const path = pathOf(parent);
    const total = pages.get(pageKey({ path, plain, page: 0 }))?.total;
    if (total === undefined) {
      // Asked for all at once, so that a deep stack costs one round trip.
      layout.missing.push(...firstPages(path, plain, open));
      return;
    }
    let start = 0;
    const runTo = (end: number, endsOpen: boolean) => {
      layout.runs.push({ parent, plain, start, count: end - start, endsOpen });
      layout.count += end - start;
      start = end;
    };
    for (let page = 0; open.length > 0 && page * PAGE_ROWS < total; page++) {
      const groups = pages.get(pageKey({ path, plain, page }));
      if (!groups || !("measures" in groups)) continue;
      groups.rows.forEach((group, index) => {
        const node = open.find(({ key }) => key === group.key);
        if (!node) return;
        runTo(page * PAGE_ROWS + index + 1, true);
        visit([...parent, group], node.plain, node.open);
      });
    }
    runTo(total, false);
  };
  visit([], false, top);
  return layout;
}

/** The line at `index`, or the page that would hold it. */
export function lineAt(pages: Pages, { runs }: Layout, index: number): { line?: Line; wanted?: PageId } {
  for (const { parent, plain, start, count, endsOpen } of runs) {
    if (index >= count) {
      index -= count;
      continue;
    }
    const id = { path: pathOf(parent), plain, page: Math.floor((start + index) / PAGE_ROWS) };
    const page = pages.get(pageKey(id));
    const within = (start + index) % PAGE_ROWS;
    if (!page) return { wanted: id };
    if ("fields" in page) return { line: { groups: parent, isOpen: false, plain: rowAt(page, 0, within) } };
    const group = page.rows[within];
    return { line: group && { groups: [...parent, group], isOpen: endsOpen && index === count - 1 } };
  }
  return {};
}

/** Opens every group on the way to the last, and opens or closes that one. */
export function withOpen(open: OpenNode[], [group, ...below]: Group[], isOpen: boolean): OpenNode[] {
  if (!group) return open;
  const others = open.filter(({ key }) => key !== group.key);
  if (below.length === 0 && !isOpen) return others;
  const inside = open.find(({ key }) => key === group.key)?.open ?? [];
  return [...others, { key: group.key, plain: !group.expandable, open: withOpen(inside, below, isOpen) }];
}

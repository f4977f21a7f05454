import type { Sort } from "../api/types";
import { hash } from "../model/colors";
import { layout, update } from "./store";

/** State that lives in the layout under `id`, and so outlasts a reload. It holds only while `holdsFor` is the same. */
export function useKept<T>(id: string, initial: T, holdsFor = ""): [T, (value: T) => void] {
  const stamp = hash(holdsFor);
  const kept = layout.value.kept.find((each) => each.id === id && each.stamp === stamp);
  const keep = (value: T) =>
    update({ kept: [...layout.peek().kept.filter((each) => each.id !== id), { id, stamp, value }] }, true);
  return [kept ? (kept.value as T) : initial, keep];
}

export type Sorting = [sort: Sort | null, onSort?: (sort: Sort) => void];

export const useSort = (table: string, holdsFor?: string): Sorting =>
  useKept<Sort | null>(`sort ${table}`, null, holdsFor);

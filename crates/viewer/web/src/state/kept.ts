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

/** For a widget that shows one of several tables, each with settings of its own. `leave` holds those of a table for its return. */
export function useLeftSettings<T>(id: string) {
  const [left, keep] = useKept<Partial<Record<string, T>>>(id, {});
  return { left, leave: (table: string, settings: T) => keep({ ...left, [table]: settings }) };
}

export type Sorting = [sort: Sort | null, onSort?: (sort: Sort) => void];

export const useSort = (table: string, holdsFor?: string): Sorting =>
  useKept<Sort | null>(`sort ${table}`, null, holdsFor);

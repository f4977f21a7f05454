// Scrolling through any number of rows of one height. Browsers limit an element to some millions of pixels, so
// past that the scroll bar is a scaled stand-in for the true position.

import { clamp } from "./range";

const TALLEST_PX = 8_000_000;

export function scrollGeometry(count: number, rowHeight: number, viewport: number) {
  const farthest = Math.max(0, count * rowHeight - viewport);
  const travel = Math.min(farthest, TALLEST_PX);
  return { farthest, travel, scale: travel > 0 ? farthest / travel : 1 };
}

/** The nearest position at which a row shows in full. */
export function revealing(top: number, index: number, rowHeight: number, viewport: number): number {
  return clamp(top, (index + 1) * rowHeight - viewport, index * rowHeight);
}

/** The rows to fetch. It changes only every so often, and covers more than the tallest screen. */
export function windowAround(first: number): { offset: number; limit: number } {
  return { offset: Math.max(0, Math.floor(first / 50) - 1) * 50, limit: 200 };
}

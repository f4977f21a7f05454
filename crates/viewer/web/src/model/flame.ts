// The geometry of a flame graph.

import type { FlameFrame } from "../api/types";
import { splitFrame } from "./patterns";

export type Frame = FlameFrame;

/** Where a box lies, in a flame graph or a flame chart. */
type Placed = Pick<Frame, "depth" | "x" | "width">;

const EPSILON = 1e-9;
const covers = (outer: Placed, inner: Placed) =>
  outer.x <= inner.x + EPSILON && outer.x + outer.width >= inner.x + inner.width - EPSILON;

export function frameAt<F extends Placed>(frames: F[], depth: number, x: number): F | undefined {
  return frames.find((frame) => frame.depth === depth && frame.x <= x && x < frame.x + frame.width);
}

/** A node's callers and subtree, at the scale where it fills the width. */
export function zoomFrames(frames: Frame[], node: number): Frame[] {
  const top = frames.find((frame) => frame.node === node);
  if (!top) return frames;
  return frames.flatMap((frame) => {
    if (frame.depth < top.depth) return covers(frame, top) ? { ...frame, x: 0, width: 1 } : [];
    return covers(top, frame)
      ? { ...frame, x: (frame.x - top.x) / top.width, width: frame.width / top.width }
      : [];
  });
}

/** The share of the width that lies under a matching frame. */
export function matchedShare(frames: Frame[]): number {
  let [share, reached] = [0, 0];
  for (const { x, width } of frames.filter((frame) => frame.matches).sort((a, b) => a.x - b.x)) {
    share += Math.max(0, x + width - Math.max(x, reached));
    reached = Math.max(reached, x + width);
  }
  return share;
}

/** What a frame may be called, the longest first: then without its module, its parameters and its namespaces. */
export function labelsOf(name: string, isContext = false): string[] {
  if (isContext) return [name, name.replace(/^Process\d* /, "")];
  const { module, rest } = splitFrame(name);
  if (rest === "?" || module === null) return [name];
  const bare = rest.endsWith(")") ? (rest.split(/(?<=\w)\(/)[0] ?? rest) : rest;
  // A number or a word such as `cold` after a dot is the compiler's suffix, and no method.
  const [, type = "", method] =
    /(?<![\w`])([\w`]+(?:\.|::))(\.?[A-Z]\w*|\.c?ctor|[gs]et_\w+|op_\w+|(?<=::)~?\w+)$/.exec(bare) ?? [];
  return [name, rest, bare, ...(method ? [type + method, method] : [])];
}

/** Where an arrow key leads from a frame. */
export function neighbour<F extends Placed>(frames: F[], from: F, key: string): F | undefined {
  const level = (depth: number) => frames.filter((frame) => frame.depth === depth).sort((a, b) => a.x - b.x);
  if (key === "ArrowUp") return level(from.depth - 1).find((frame) => covers(frame, from));
  if (key === "ArrowDown") return level(from.depth + 1).find((frame) => covers(from, frame));
  if (key === "ArrowLeft") return level(from.depth).findLast((frame) => frame.x < from.x);
  return key === "ArrowRight" ? level(from.depth).find((frame) => frame.x > from.x) : undefined;
}

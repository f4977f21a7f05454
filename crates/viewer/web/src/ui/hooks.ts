import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

export function useSize(element: RefObject<HTMLElement | null>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return undefined;
    const measure = () => {
      const { clientWidth: width, clientHeight: height } = target;
      setSize((old) => (old.width === width && old.height === height ? old : { width, height }));
    };
    measure();
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    return () => observer.disconnect();
  }, [element]);
  return size;
}

/** State that goes back to `initial` whenever `key` changes. */
export function useKeyedState<T>(key: string, initial: T): [T, (value: T) => void] {
  const [state, setState] = useState({ key, value: initial });
  return [state.key === key ? state.value : initial, (value) => setState({ key, value })];
}

/** A canvas that is painted after each render, in CSS pixels, at the screen's resolution. */
export function useCanvas(width: number, height: number, paint: (context: CanvasRenderingContext2D) => void) {
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    const context = canvas.current?.getContext("2d");
    if (!context) return;
    const size = {
      width: Math.floor(width * devicePixelRatio),
      height: Math.floor(height * devicePixelRatio),
    };
    // Setting a size, even the same one, takes new memory, which is freed only much later.
    if (context.canvas.width === size.width && context.canvas.height === size.height) context.reset();
    else Object.assign(context.canvas, size);
    Object.assign(context.canvas.style, { width: `${width}px`, height: `${height}px` });
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11px ${getComputedStyle(context.canvas).fontFamily}`;
    context.textBaseline = "middle";
    paint(context);
  });
  return canvas;
}

/** Follows the pointer from a press until its release, wherever it goes. */
export function drag(onMove: (event: PointerEvent) => void, onEnd?: (event: PointerEvent) => void): void {
  const controller = new AbortController();
  const end = (event: PointerEvent) => {
    controller.abort();
    onEnd?.(event);
  };
  addEventListener("pointermove", onMove, controller);
  addEventListener("pointerup", end, controller);
  addEventListener("pointercancel", end, controller);
}

const FEWEST_LETTERS = 3;
export const NARROWEST_LABELLED_PX = 30;

/** Draws as much of a text as fits. */
export function fillClipped(
  context: CanvasRenderingContext2D,
  text: string,
  x: number,
  y: number,
  room: number,
) {
  if (room < 22) return;
  const width = context.measureText(text).width;
  const fitting = Math.floor((text.length * (room - 12)) / width);
  if (width <= room) context.fillText(text, x, y);
  else if (fitting >= FEWEST_LETTERS) context.fillText(`${text.slice(0, fitting)}…`, x, y, room);
}

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { clamp } from "../model/range";
import { revealing, scrollGeometry } from "../model/scroll";
import { useSize } from "./hooks";

/**
 * Virtual scrolling. The scroller holds a sticky child of its own height, which draws the rows from `first`,
 * and then a spacer `travel` pixels tall. `inset` is the height of a header in that child.
 */
export function useScroll(count: number, rowHeight: number, inset = 0) {
  const scroller = useRef<HTMLDivElement>(null);
  const size = useSize(scroller);
  const viewport = Math.max(0, size.height - inset);
  const { farthest, travel, scale } = scrollGeometry(count, rowHeight, viewport);
  const [wanted, setTop] = useState(0);
  const top = clamp(wanted, 0, farthest);

  const scrollTo = (position: number) => {
    setTop(clamp(position, 0, farthest));
    scroller.current?.scrollTo({ top: position / scale });
  };
  useLayoutEffect(() => {
    if (wanted > farthest) setTop(farthest);
  }, [wanted, farthest]);

  const first = Math.floor(top / rowHeight);
  const end = Math.min(count, Math.ceil((top + viewport) / rowHeight));
  return {
    ...size,
    top,
    travel,
    first,
    indexes: Array.from({ length: Math.max(0, end - first) }, (_, index) => first + index),
    centre: (index: number) => scrollTo(index * rowHeight - Math.floor(viewport / 2 / rowHeight) * rowHeight),
    reveal: (index: number) => scrollTo(revealing(top, index, rowHeight, viewport)),
    props: {
      ref: scroller,
      onScroll: () => {
        const position = (scroller.current?.scrollTop ?? 0) * scale;
        // A scaled bar only approximates the position that it was set from.
        if (scale === 1 || Math.abs(position - top) > scale) setTop(position);
      },
      onWheel: (event: WheelEvent) => {
        if (scale === 1 || event.deltaY === 0 || event.defaultPrevented) return;
        event.preventDefault();
        scrollTo(top + event.deltaY);
      },
    },
  };
}

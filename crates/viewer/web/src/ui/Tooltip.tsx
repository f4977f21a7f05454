// One tooltip for the page: graphs fill it as the pointer moves, and any element can with `data-hint`.

import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";

const HINT_DELAY_MS = 400;
const shown = signal<{ x: number; y: number; content: ComponentChildren } | null>(null);

export function showTooltip({ clientX, clientY }: MouseEvent, content: ComponentChildren): void {
  shown.value = content ? { x: clientX, y: clientY, content } : null;
}

export function hideTooltip(): void {
  shown.value = null;
}

/** Puts a floating element beside a point, on whichever side it fits. */
export function placeBeside(element: HTMLElement, x: number, y: number, gap: number): void {
  const along = (at: number, size: number, room: number) =>
    at + gap + size <= room - 4 ? at + gap : Math.max(4, at - gap - size);
  element.style.left = `${along(x, element.offsetWidth, innerWidth)}px`;
  element.style.top = `${along(y, element.offsetHeight, innerHeight)}px`;
}

function hintOf(target: Element): string | null | undefined {
  const clipped = target.closest(".clipped");
  if (clipped && clipped.scrollWidth > clipped.clientWidth && !clipped.closest("[role=columnheader]")) {
    return clipped.textContent.slice(0, 1500);
  }
  return target.closest("[data-hint]")?.getAttribute("data-hint");
}

export function Tooltip() {
  const element = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const controller = new AbortController();
    let timer: number | undefined;
    const cancel = () => {
      clearTimeout(timer);
      hideTooltip();
    };
    const onOver = (event: MouseEvent) => {
      cancel();
      const hint = event.target instanceof Element && hintOf(event.target);
      if (hint) timer = window.setTimeout(() => showTooltip(event, hint), HINT_DELAY_MS);
    };
    addEventListener("pointerover", onOver, controller);
    for (const name of ["pointerout", "pointerdown", "keydown", "wheel"])
      addEventListener(name, cancel, controller);
    return () => controller.abort();
  }, []);
  useLayoutEffect(() => {
    if (element.current && shown.value) placeBeside(element.current, shown.value.x, shown.value.y, 14);
  });
  return (
    shown.value && (
      <div ref={element} class="tooltip" role="tooltip">
        {shown.value.content}
      </div>
    )
  );
}

export function TooltipLine({ color, name, value }: { color?: string; name: string; value: string }) {
  return (
    <div class="tooltip-line">
      {color && <i class="swatch" style={{ background: color }} />}
      <span class="clipped">{name}</span>
      <b>{value}</b>
    </div>
  );
}

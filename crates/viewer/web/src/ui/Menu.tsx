import { signal } from "@preact/signals";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Icon } from "./Icon";
import { placeBeside } from "./Tooltip";

export interface Action {
  label: string;
  /** Shown at the right: a key, or a figure. */
  aside?: string;
  hint?: string;
  checked?: boolean;
  run: () => void;
}
/** Actions in sections. What does not apply is false. */
export type Sections = (Action | false)[][];

const SEARCH_FROM = 18;
const MOST_SHOWN = 200;
const opened = signal<{ x: number; y: number; sections: Sections; opener: Element | null } | null>(null);

/** Opens at the pointer for a right click, and otherwise under the element. */
export function openMenu(at: MouseEvent | Element, sections: Sections): void {
  const opener = document.activeElement;
  if (at instanceof MouseEvent && at.type === "contextmenu") {
    at.preventDefault();
    opened.value = { x: at.clientX, y: at.clientY, sections, opener };
    return;
  }
  const anchor = at instanceof Element ? at : (at.target as Element).closest("button");
  const box = anchor?.getBoundingClientRect();
  opened.value = { x: box?.left ?? 0, y: (box?.bottom ?? 0) + 2, sections, opener };
}

function close(): void {
  const opener = opened.value?.opener;
  opened.value = null;
  if (opener instanceof HTMLElement) opener.focus({ preventScroll: true });
}

function OpenMenu({ x, y, sections }: { x: number; y: number; sections: Sections }) {
  const menu = useRef<HTMLDivElement>(null);
  const [search, setSearch] = useState("");
  const stops = () => [...(menu.current?.querySelectorAll<HTMLElement>("input, button") ?? [])];
  useLayoutEffect(() => {
    if (!menu.current) return;
    placeBeside(menu.current, x, y, 0);
    (menu.current.querySelector("input") ?? menu.current).focus();
  }, [x, y]);

  const onKeyDown = (event: KeyboardEvent) => {
    event.stopPropagation();
    const all = stops();
    const at = all.indexOf(document.activeElement as HTMLElement);
    if (event.key === "Escape" || event.key === "Tab") close();
    else if (event.key === "ArrowDown") all[(at + 1) % all.length]?.focus();
    else if (event.key === "ArrowUp") all.at(Math.max(at, 0) - 1)?.focus();
    else if (event.key === "Enter" && event.target instanceof HTMLInputElement) all[1]?.click();
    else return;
    event.preventDefault();
  };
  const matching = sections
    .map((section) => section.filter((action) => action !== false))
    .map((section) => section.filter(({ label }) => label.toLowerCase().includes(search.toLowerCase())))
    .filter((section) => section.length > 0);
  const hasChecks = matching.flat().some((action) => action.checked !== undefined);

  return (
    <div class="backdrop" onPointerDown={close} onContextMenu={(event) => event.preventDefault()}>
      <div
        ref={menu}
        class="menu"
        role="menu"
        tabIndex={-1}
        onKeyDown={onKeyDown}
        onPointerDown={(event) => event.stopPropagation()}
      >
        {sections.flat().filter(Boolean).length >= SEARCH_FROM && (
          <input
            type="text"
            placeholder="Search"
            aria-label="Search"
            onInput={(event) => setSearch(event.currentTarget.value)}
          />
        )}
        {matching.map((section, index) => (
          <section key={index}>
            {section.slice(0, MOST_SHOWN).map((action, position) => (
              <button
                key={position}
                type="button"
                role="menuitem"
                data-hint={action.hint}
                onClick={() => {
                  close();
                  action.run();
                }}
              >
                {hasChecks && (action.checked ? <Icon name="check" /> : <span class="icon" />)}
                <span class="clipped">{action.label}</span>
                {action.aside && <small>{action.aside}</small>}
              </button>
            ))}
            {section.length > MOST_SHOWN && <small>Search to see the others</small>}
          </section>
        ))}
        {matching.length === 0 && <small>Nothing to choose</small>}
      </div>
    </div>
  );
}

export function Menu() {
  return opened.value && <OpenMenu {...opened.value} />;
}

// Light or dark: the system's choice until the user makes one.

import { effect, signal } from "@preact/signals";

const system = matchMedia("(prefers-color-scheme: dark)");
const chosen = () => /(?:^|; )tracewell-theme=(\w+)/.exec(document.cookie)?.[1];

export const isDark = signal(chosen() ? chosen() === "dark" : system.matches);

system.addEventListener("change", () => {
  if (!chosen()) isDark.value = system.matches;
});
effect(() => {
  document.documentElement.dataset.theme = isDark.value ? "dark" : "light";
});

export function toggleTheme(): void {
  isDark.value = !isDark.value;
  // The port differs from run to run, and unlike local storage a cookie is not tied to it.
  document.cookie = `tracewell-theme=${isDark.value ? "dark" : "light"}; path=/; max-age=31536000; samesite=strict`;
}

/** A colour of the style sheet, for drawing on a canvas. */
export const themeValue = (name: string) => getComputedStyle(document.documentElement).getPropertyValue(name);

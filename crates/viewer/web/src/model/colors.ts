// Colours for data. A name keeps its colour in every graph.

const SERIES = [
  "#4c86e8",
  "#f0993e",
  "#3fae8a",
  "#dd6370",
  "#9776dd",
  "#3fb3cf",
  "#c9ab34",
  "#dc7fbb",
  "#84b14e",
  "#b08463",
  "#6672c9",
  "#e07b54",
];
const GREY = "#9aa4b2";
const assigned = new Map([
  ["other", GREY],
  ["unknown", GREY],
  ["running", "#3fae8a"],
  ["ready", "#f0993e"],
  ["waiting", "#8a97ad"],
  ["queued", "#f0993e"],
  ["awaiting", "#8a97ad"],
  ["activity", "#4c86e8"],
  ["blocked", "#8a97ad"],
  ["processes working", "#4c86e8"],
  ["CPUs busy", "#3fae8a"],
]);
let used = 0;

export function colorOf(name: string): string {
  const color = assigned.get(name) ?? SERIES[used++ % SERIES.length] ?? GREY;
  assigned.set(name, color);
  return color;
}

export function hash(text: string): number {
  let value = 2166136261;
  for (let index = 0; index < text.length; index++)
    value = Math.imul(value ^ text.charCodeAt(index), 16777619);
  return value >>> 0;
}

const MODULE_HUES = [60, 245, 160, 90, 300, 200, 30, 130, 270, 350];

/** Frames of a module share a hue. */
export function frameColor(module: string | null, name: string, isDark: boolean): string {
  const hue = MODULE_HUES[hash(module ?? name) % MODULE_HUES.length] ?? 0;
  const shade = hash(name) % 7;
  return isDark ? `oklch(${40 + shade}% 0.07 ${hue})` : `oklch(${84 + shade}% 0.07 ${hue})`;
}

/** No reds, which mark the chain. */
const TOOL_HUES = [245, 160, 90, 300, 200, 130, 270, 225, 180, 325];

const [DARK_TOOLS, LIGHT_TOOLS] = [43, 85].map((lightness) =>
  TOOL_HUES.map((hue) => `oklch(${lightness}% 0.07 ${hue})`),
);

export const toolColor = (name: string, isDark: boolean): string =>
  (isDark ? DARK_TOOLS : LIGHT_TOOLS)?.[hash(name) % TOOL_HUES.length] ?? GREY;

export const matchColor = (isDark: boolean) => (isDark ? "#8e4bb8" : "#e2a8f5");
export const mutedColor = (isDark: boolean) => (isDark ? "#323945" : "#e0e4eb");

/** Red for what grew and blue for what shrank, deeper as `share` nears 1 or -1. */
export function changeColor(share: number, isDark: boolean): string {
  const depth = Math.sqrt(Math.min(1, Math.abs(share)));
  const lightness = isDark ? 24 + depth * 18 : 90 - depth * 22;
  return `hsl(${share > 0 ? 4 : 215} ${depth * (isDark ? 60 : 85)}% ${lightness}%)`;
}

// The edits that the stack window's menu makes to PerfView's pattern lists.

import { escapeRegex } from "./format";

export function splitFrame(name: string): { module: string | null; rest: string } {
  const [, module = null, rest = name] = /^([^\s!]+)!(.*)$/s.exec(name) ?? [];
  return { module, rest };
}

/** The frame at which an entry group was entered. */
export const entryOf = (name: string) => / <<(.*)>>$/.exec(name)?.[1] ?? null;

/** A frame is matched with the whole path of its module. */
const MODULE_START = String.raw`(^|[\\/])`;
const literally = (text: string) =>
  escapeRegex(text)
    .replaceAll(";", String.raw`\x3b`)
    .replace(/([-=])>/g, "$1[>]");

/**
 * A regex for one name. Patterns ignore case, but `parse` and `Parse` are two rows. A thread's name holds its CPU time,
 * which is another in each range.
 */
function exactly(name: string, escaped: (text: string) => string): string {
  const [, thread, rest = ""] = /^(Thread \(\d+\))(?: CPU=\d+ms)?(.*)$/s.exec(name) ?? [];
  return `(?-i:${thread ? String.raw`${escaped(thread)}( CPU=\d+ms)?${escaped(rest)}` : escaped(name)})`;
}

/** A list item that matches these names alone. Patterns have no escapes and no end anchor, so it is a regex. */
export function itemFor(names: string[]): string {
  const one = (name: string) => {
    const { module, rest } = splitFrame(name);
    return `${module === null ? "^" : `${MODULE_START}${literally(module)}!`}${exactly(rest, literally)}$`;
  };
  return `@${names.map(one).join("|")}`;
}

/** A search that finds this name alone. */
export const searchFor = (name: string) => `^${exactly(name, escapeRegex)}$`;

/** One that matches the frames of this module alone, and not of one whose name ends the same. */
export const itemForModule = (module: string) => `@${MODULE_START}${literally(module)}!`;

export const appended = (list: string, item: string) => (list.trim() ? `${list};${item}` : item);

/** Keeps a leading `[comment]` in front, where alone it is one. */
export function prepended(list: string, item: string): string {
  const [, comment = "", rules = ""] = /^(\s*\[[^\]]*\]\s*)?(.*)$/s.exec(list) ?? [];
  return rules.trim() ? `${comment}${item};${rules}` : comment + item;
}

/** One character of a When cell as a number, where 1 is one busy thread. */
export function whenLevel(character: string): number {
  const code = character.charCodeAt(0);
  if (/\d/.test(character)) return (Number(character) + 0.5) / 10;
  if (/[A-Y]/.test(character)) return (code - 65 + 10.5) / 10;
  if (character === "." || character === "o") return 0.005;
  if (/[a-y]/.test(character)) return -(code - 97 + 0.5) / 10;
  return { "*": 3.5, "@": -2.5 }[character] ?? 0;
}

// Geometry and state, with no browser.

import { expect, test } from "@playwright/test";
import type { Field } from "../src/api/types";
import { splitCounter } from "../src/model/counters";
import { type Frame, labelsOf, matchedShare, zoomFrames } from "../src/model/flame";
import {
  MIXED,
  columnTitle,
  formatBytes,
  formatCell,
  formatDuration,
  formatRange,
  numbersIn,
  proseParts,
  signed,
} from "../src/model/format";
import { itemFor, prepended } from "../src/model/patterns";
import { type Group, type Groups, PAGE_ROWS, layOut, lineAt, pageKey, withOpen } from "../src/model/pivot";
import { type Range, parseRange, ticks, zoomed } from "../src/model/range";
import { scrollGeometry } from "../src/model/scroll";
import { closedLine } from "../src/model/series";
import { Row, placed, toTabbedText, typedCondition } from "../src/model/table";
import { levels } from "../src/model/trend";
import { INITIAL, decode, encode } from "../src/state/layout";

test("times are read as people type and paste them", () => {
  const cases: [string, Range | null][] = [
    ["1.5 2", [1.5e9, 2e9]],
    ["2\t1.5\r\n", [1.5e9, 2e9]],
    ["200-350MS", [200e6, 350e6]],
    ["1,234.5 ms to 2 s", [1234.5e6, 2e9]],
    ["1.5, 2.5", [1.5e9, 2.5e9]],
    ["9", [9e9, 10e9]],
    [formatRange([1_234_000, 1_567_000]), [1_234_000, 1_567_000]],
    ["0:01.5 to 0:00:03", [1.5e9, 3e9]],
    ["1,5 2,5", null],
    ["1,5", null],
    ["20 30", null],
    ["soon", null],
    ["-1 2", null],
    ["1e3ms to 3 sec", [1e9, 3e9]],
  ];
  for (const [text, range] of cases) expect(parseRange(text, [0, 10e9]), text).toEqual(range);
});

test("times in a long trace read as a clock does", () => {
  const night: Range = [599.9996e9, 27_345.25e9];
  expect(formatRange(night)).toBe("0:10:00 – 7:35:45");
  expect(formatRange([3599.5e9, 3600.25e9])).toBe("0:59:59.500 – 1:00:00.250");
  expect(parseRange("0:59:59.500 – 1:00:00.250", [0, night[1]])).toEqual([3599.5e9, 3600.25e9]);
  expect(ticks(night, 20).step).toBe(1800e9);
});

test("a counter's name gives its title", () => {
  const name = String.raw`\\HOST\LogicalDisk(C:\mnt)\% Idle Time`;
  expect(splitCounter(name)).toEqual({ title: "% Idle Time", owner: String.raw`LogicalDisk(C:\mnt) · HOST` });
  expect(closedLine([1, null, 2, null, null, null])).toEqual([1, null, 2, null, 2, null, null]);
});

test("zooming keeps the anchor still and stays in the trace", () => {
  expect(zoomed([0, 8000], 0.5, 0.25, [0, 8000])).toEqual([1000, 5000]);
  expect(zoomed([6000, 8000], 2, 0, [0, 8000])).toEqual([4000, 8000]);
  expect(zoomed([0, 8000], 9, 0.5, [0, 8000])).toEqual([0, 8000]);
  expect(zoomed([5000, 6000], 9, 0.5, [3000, 8000])).toEqual([3000, 8000]);
  expect(ticks([130, 1010], 5).times).toEqual([200, 400, 600, 800, 1000]);
});

test("values have units, and columns have titles", () => {
  expect([0, 758, 2360, 27.4e6, -1.21e9, 754e9, 3e13].map(formatDuration)).toEqual([
    "0",
    "758 ns",
    "2.36 µs",
    "27.4 ms",
    "-1.21 s",
    "12m 34s",
    "8h 20m",
  ]);
  expect([0, 999, 2_097_152].map(formatBytes)).toEqual(["0", "999 B", "2.10 MB"]);
  expect(["waker_tid", "sum(cpu_ns)", "exc_percent"].map(columnTitle)).toEqual([
    "Waker TID",
    "Total CPU",
    "Exc %",
  ]);
});

test("a change has a sign, unless it was rounded to nothing", () => {
  expect(["800.3 ms", "-2", "-0.0%", "0", ""].map(signed)).toEqual(["+800.3 ms", "-2", "0.0%", "0", ""]);
});

test("copied cells never become formulas", () => {
  expect(toTabbedText([["=1+1", "a\tb", "-1.21 s", "-2+3", "@x"]])).toBe("'=1+1\ta b\t-1.21 s\t'-2+3\t'@x");
});

test("a billion rows fit a browser's scroll bar", () => {
  const { farthest, travel, scale } = scrollGeometry(1e9, 22, 440);
  expect(travel).toBeLessThan(17e6);
  expect(travel * scale).toBeCloseTo(farthest);
  expect(scrollGeometry(10, 22, 440)).toEqual({ farthest: 0, travel: 0, scale: 1 });
});

test("a pivot is laid out from the pages that have arrived", () => {
  const group = (key: string): Group => ({
    key,
    label: key,
    column: "",
    condition: "",
    expandable: true,
    values: [],
  });
  const page = (total: number, ...keys: string[]): Groups => ({
    measures: [],
    totals: [],
    total,
    rows: keys.map(group),
  });
  const first = (...path: string[]) => ({ path, plain: false, page: 0 });
  const open = withOpen([], [group("a")], true);
  const pages = new Map([[pageKey(first()), page(2, "a", "b")]]);
  expect(layOut(pages, open).missing).toEqual([first("a")]);

  pages.set(pageKey(first("a")), page(5_000_000, "x"));
  const layout = layOut(pages, open);
  expect(layout.count).toBe(5_000_002);
  expect(lineAt(pages, layout, 0).line?.isOpen).toBe(true);
  expect(lineAt(pages, layout, 1).line?.groups).toEqual([group("a"), group("x")]);
  expect(lineAt(pages, layout, 1 + 3 * PAGE_ROWS).wanted).toEqual({ ...first("a"), page: 3 });
  expect(lineAt(pages, layout, 5_000_001).line?.groups).toEqual([group("b")]);
  expect(withOpen(open, [group("a")], false)).toEqual([]);
  expect(placed(["a", "b", "c"], "c", "a")).toEqual(["c", "a", "b"]);
});

test("a flame graph zooms, and counts nested matches once", () => {
  const frame = (node: number, depth: number, x: number, width: number): Frame => ({
    node,
    depth,
    x,
    width,
    name: "",
    is_context: false,
    inc: 0,
    exc: 0,
    matches: depth > 0 && x > 0,
    change: null,
  });
  const frames = [frame(0, 0, 0, 1), frame(1, 1, 0, 0.5), frame(2, 1, 0.5, 0.5), frame(3, 2, 0.75, 0.25)];
  expect(zoomFrames(frames, 2).map(({ node, x, width }) => [node, x, width])).toEqual([
    [0, 0, 1],
    [2, 0, 1],
    [3, 0.5, 0.5],
  ]);
  expect(matchedShare(frames)).toBe(0.5);
});

test("names become patterns that mean them", () => {
  expect(itemFor(["clr!Run", "BROKEN"])).toBe(String.raw`@(^|[\\/])clr!(?-i:Run)$|^(?-i:BROKEN)$`);
  expect(itemFor(["[u8; 4]*"])).toBe(String.raw`@^(?-i:\[u8\x3b 4\]\*)$`);
  expect(prepended("[mine] a->b", "c!->c")).toBe("[mine] c!->c;a->b");
});

test("a layout holds only its changes, and bad parts fall back", () => {
  const layout = { ...INITIAL, stacks: { ...INITIAL.stacks, fold: "ntdll!" } };
  expect(encode(layout)).toBe('{"stacks":{"fold":"ntdll!"}}');
  expect(decode(encode(layout))).toEqual(layout);
  expect(decode('{"page":"nowhere","zoom":[5,1],"processes":7,"stacks":null}')).toEqual(INITIAL);
  expect(decode('{"page":')).toBeNull();
});

const field = (name: string, rest: Partial<Field>): Field => ({
  name,
  description: "",
  kind: "number",
  unit: null,
  role: null,
  ...rest,
});

test("a member of an event's fields is a duration where a view declares it so", () => {
  const declared = [field("duration_ns", { unit: "duration" })];
  expect(formatCell({ duration_ns: 25_277, bytes: 4096 }, MIXED, declared)).toBe(
    "duration=25.3 µs  bytes=4096",
  );
  expect(formatCell({ clock_ns: 25_277 })).toBe("clock_ns=25277");
});

test("a cell keeps every digit, and a mixed one shows as what it is", () => {
  const long = "9007199254740993";
  expect(formatCell(long, numbersIn("count"))).toBe("9,007,199,254,740,993");
  expect(formatCell(`-${long}`, numbersIn("identifier"))).toBe(`-${long}`);
  expect(formatCell(long, numbersIn("bytes"))).toBe("9007.2 TB");
  expect(formatCell(long, { kind: "text", unit: null })).toBe(long);
  expect([long, 2716, 0.1234567, "busy", ["a", "b"]].map((cell) => formatCell(cell, MIXED))).toEqual([
    long,
    "2716",
    "0.1234567",
    "busy",
    '["a","b"]',
  ]);
});

test("a row's time comes from its columns' roles, whatever they are called", () => {
  const fields = [
    field("seen", { unit: "time" }),
    field("at", { unit: "time", role: "start" }),
    field("took", { unit: "duration", role: "length" }),
  ];
  expect(new Row(fields, [1, 20, 5]).range()).toEqual([20, 25]);
  expect(new Row([field("time_ns", {})], [1]).range()).toBeNull();
});

test("words typed into a filter are sought, and conditions stay as they are", () => {
  for (const text of ["pid=4", "not name ~ ^cc", "bytes != 0", "path contains a b"])
    expect(typedCondition(text, "name")).toBe(text);
  for (const text of ["cc1", "Available Bytes", "libc!read"])
    expect(typedCondition(text, "name")).toBe(`name contains ${text}`);
});

test("a trend's scale holds every whisker, and does not magnify noise", () => {
  const point = (mean: number, spread = 0) => ({ label: "", mean, spread });
  expect(levels([point(20, 3), point(48, 5)])).toEqual([10, 20, 30, 40, 50, 60]);
  expect(levels([point(1000), point(1001)])).toEqual([950, 1000, 1050]);
  expect(levels([point(0)])).toEqual([0, 1]);
});

test("a narrow frame keeps the part of its name that tells it from others", () => {
  const shortest = {
    "mscorlib!System.DateTime.GetDatePart(int32)": ["DateTime.GetDatePart", "GetDatePart"],
    "mscorlib!System.DateTime..ctor(int64)": ["DateTime..ctor", ".ctor"],
    "app!store::Index::find": ["Index::find", "find"],
    "libc!sysmalloc.constprop.0": ["sysmalloc.constprop.0", "sysmalloc.constprop.0"],
    "clr!?": ["clr!?"],
  };
  for (const [name, labels] of Object.entries(shortest)) expect(labelsOf(name).slice(-2)).toEqual(labels);
});

test("a generic type's backtick is not taken for the start of a command", () => {
  expect(proseParts("List`1 → Func`2; see `heap`.")).toEqual(["List`1 → Func`2; see ", "heap", "."]);
});

test("`not` before plain words seeks the rows without them", () => {
  expect(typedCondition("not mscorlib", "name")).toBe("not name contains mscorlib");
});

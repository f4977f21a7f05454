// Each figure has its own value and unit, and the page says where a choice does not apply to one.

import { type Locator, expect } from "@playwright/test";
import { answer, cell, corpus, expectFigure, only, record, run, scratch, test, written } from "./viewer";

const TRACE = "etl/microsoft-perfview/net.4.5.2.x64.etl.zip";

/** A perfmon log with a line of readings for each second. */
function counterLog(names: string[], lines: (number | string)[][]): string {
  const timed = lines.map((readings, second) => [`01/02/2024 10:00:0${second}.000`, ...readings]);
  const all = [["(PDH-CSV 4.0) (UTC)(0)", ...names.map((name) => `\\\\PC\\${name}`)], ...timed];
  return written("log.csv", all.map((cells) => `"${cells.join('","')}"\n`).join(""));
}

/** Whether the last letter of a text is drawn within its cell. */
const showsItsEnd = (shown: Locator) =>
  shown.evaluate((cell) => {
    const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
    const text = texts.lastChild() as Text;
    const letter = new Range();
    letter.setStart(text, text.length - 1);
    letter.setEnd(text, text.length);
    const [inner, outer] = [letter.getBoundingClientRect(), cell.getBoundingClientRect()];
    return inner.left >= outer.left && inner.right <= Math.min(outer.right, innerWidth);
  });

const QUERIES: [what: string, query: string, cells: string[]][] = [
  [
    "columns of one name",
    "select a.name, b.name from (select 'child' name) a, (select 'parent' name) b",
    ["child", "parent"],
  ],
  ["small numbers", "select 0.004, 0.00004567, 1e-15", ["0.004", "0.0000457", "1.00e-15"]],
  ["computed columns with the name of a unit", "select 4096 / 1024 as bytes, 1.5 as time_ns", ["4", "1.5"]],
  [
    "64-bit numbers",
    "select 9223372036854775807, -9007199254740993",
    ["9,223,372,036,854,775,807", "-9,007,199,254,740,993"],
  ],
];
for (const [what, query, cells] of QUERIES)
  test(`SQL shows ${what} as they are`, async ({ viewer }) => {
    await viewer.open(written("a.txt", "main 1\n"));
    await viewer.query(query);
    await expect(viewer.rows().getByRole("gridcell")).toHaveText(cells);
  });

test("a small reading keeps its digits", async ({ viewer }) => {
  await viewer.open(counterLog([String.raw`PhysicalDisk(_Total)\Avg. Disk sec/Read`], [[0.001], [0.004]]));
  await viewer.showView("Counters");
  await expect(cell(viewer.rows(), "max(value)")).toHaveText(["0.004"]);
  await viewer.click("tab", "Rows");
  await expect(cell(viewer.rows(), "value")).toHaveText(["0.001", "0.004"]);
});

test("a counter that has ended has no value", async ({ page, viewer }) => {
  const lines = Array.from({ length: 10 }, (_, second) => [second < 3 ? 77 : " ", 1]);
  await viewer.open(counterLog([String.raw`A\Brief`, String.raw`B\Lasting`], lines));
  const brief = page.locator(".counter").first();
  await expect(brief.locator(".scale")).toBeVisible();
  const width = (await brief.boundingBox())?.width ?? 0;
  await brief.hover({ position: { x: 0.15 * width, y: 20 } });
  await expect(page.getByRole("tooltip").locator("b")).toHaveText("77");
  await brief.hover({ position: { x: 0.9 * width, y: 20 } });
  await expect(page.getByRole("tooltip").locator("b")).toHaveCount(0);
});

test("a reading that has not changed holds in a range", async ({ viewer }) => {
  const trace = record("memory", ["leak"]);
  const name = "resident_stacks_bytes";
  const readings = answer("report", "counters", trace, "--where", `name = ${name}`);
  const last = readings.at(-1) ?? {};
  const [{ end_ns } = {}] = answer("report", "processes", trace);
  await viewer.open(trace);
  const panel = await viewer.showView("Memory use");
  await viewer.type("Filter", name);
  await viewer.type("Time range", `${Number(last.time_ns) + 1000}ns ${Number(end_ns) - 1000}ns`);
  await expectFigure(cell(viewer.row(name, panel), "max(value)"), last.value);
  await viewer.page.keyboard.press("z");
  await viewer.settled();
  await panel.locator(".counter").hover();
  await expectFigure(viewer.page.getByRole("tooltip").locator("b"), last.value);
});

test("allocations are not added to frees", async ({ viewer }) => {
  const trace = record("memory", ["leak"]);
  await viewer.open(trace);
  const panel = await viewer.showView("Allocations");
  await viewer.type("Filter", "kind = virtual");
  await expect(panel.getByLabel("Totals")).not.toContainText("MB");
  await viewer.expand(viewer.row("virtual", panel));
  const sums = answer("report", "allocations", trace, "--by", "operation", "--where", "kind = virtual");
  expect(sums).toHaveLength(2);
  for (const { operation, bytes } of sums)
    await expectFigure(cell(viewer.row(String(operation), panel), "sum(bytes)"), bytes);
});

test("threads without names are groups of their own", async ({ page, viewer }) => {
  await viewer.open(corpus(TRACE), "--no-symbols");
  await viewer.click("tab", "Timeline");
  await viewer.click("button", "Group by another column");
  await viewer.click("menuitem", "Thread");
  await viewer.type("Filter", "process = PerfView");
  await viewer.expand(viewer.row("PerfView"));
  const threads = answer(
    "sql",
    "select distinct tid from cpu_sampled where process = 'PerfView'",
    corpus(TRACE),
    "--no-symbols",
  );
  expect(threads.length).toBeGreaterThan(1);
  await expect(page.getByRole("grid")).toHaveAttribute("aria-rowcount", String(threads.length + 2));
});

test("a new aggregate leaves the order of the groups", async ({ viewer }) => {
  await viewer.open(corpus(TRACE), "--no-symbols");
  const panel = await viewer.showView("Disk I/O");
  await panel.getByRole("columnheader").last().getByRole("button").click();
  await viewer.settled();
  const names = cell(viewer.rows(panel), "name");
  const order = await names.allTextContents();
  await viewer.click("button", "Aggregates");
  await viewer.click("menuitem", "P90 bytes");
  await expect(names).toHaveText(order);
});

test("a view says when its figures are not those of the range", async ({ viewer }) => {
  await viewer.open(corpus(TRACE), "--no-symbols");
  const panel = await viewer.showView("Processes");
  await expect(panel.locator(".caveat")).toHaveCount(0);
  await viewer.type("Time range", "4 6");
  await expect(panel.locator(".caveat")).toContainText("whole");
});

test("the graph and the flame chart say that patterns do not apply to them", async ({ page, viewer }) => {
  await viewer.open(record("cpu", ["cpu", "50"]));
  await viewer.click("tab", "Stacks");
  await viewer.click("tab", "Flame chart");
  await expect(page.locator(".caveat")).toHaveCount(0);
  await viewer.type("Exclude", "parse_input");
  await expect(page.locator(".strip")).toContainText("Before patterns");
  await expect(page.locator(".caveat")).toContainText("as they were recorded");
});

test("a path keeps its file's name, and an added column comes into view", async ({ page, viewer }) => {
  await page.setViewportSize({ width: 1280, height: 720 });
  await viewer.open(corpus(TRACE), "--no-symbols");
  const panel = await viewer.showView("Disk I/O");
  await panel.getByRole("tab", { name: "Rows" }).click();
  await viewer.type("Filter", "path ~ .{70}");
  expect(await showsItsEnd(cell(viewer.rows(panel).first(), "path"))).toBe(true);
  await viewer.click("button", "Columns");
  await viewer.click("menuitem", "Offset");
  await expect(panel.getByRole("columnheader", { name: "Offset" })).toBeInViewport({ ratio: 0.9 });
});

test("a field is found in any letter case, and a port has no comma", async ({ page, viewer }) => {
  await viewer.open(corpus("etl/microsoft-Tx/KernelNetwork.etl"), "--no-symbols");
  await viewer.click("tab", "Events");
  await viewer.type("Filter", "PID = 2432");
  await expect(page.getByRole("grid")).toHaveAttribute("aria-rowcount", "157");
  await viewer.rows().first().click();
  await viewer.click("button", "Show PID as a column");
  await expect(cell(viewer.rows().first(), "PID")).toHaveText("2432");
  await viewer.click("button", "Remove PID = 2432");
  await expect(page.getByLabel("Details")).toHaveCount(0);
  await viewer.select("Show", "network");
  await expect(cell(viewer.rows().first(), "local_port")).toHaveText("3389");

  // A list that is left keeps its columns and filters.
  await viewer.type("Filter", "local_port = 1");
  await page.getByRole("combobox", { name: "Show" }).selectOption({ label: "All records" });
  await expect(page.getByRole("columnheader").filter({ hasText: "PID" })).toBeVisible();
  await viewer.reload();
  await viewer.select("Show", "network");
  await expect(page.getByRole("button", { name: "Remove local_port = 1" })).toBeVisible();
});

test("typed words mean what the hints say, or are refused", async ({ page, viewer }) => {
  await viewer.open(corpus(TRACE), "--no-symbols");
  const panel = await viewer.showView("Processes");
  await viewer.type("Filter", "not svchost");
  const others = answer(
    "report",
    "processes",
    corpus(TRACE),
    "--where",
    "not name contains svchost",
    "--no-symbols",
  );
  await expect(panel.getByRole("grid")).toHaveAttribute("aria-rowcount", String(others.length + 1));
  await viewer.type("Time range", "-1 2");
  await expect(page.getByRole("status")).toContainText("Give a start and an end");
});

test("a process keeps its counters when a log is opened beside the trace", async ({ viewer }) => {
  const names = ["Test.x64", "other"].map((name) => `Process(${name})\\Handle Count`);
  const lines = [
    [11, 22],
    [11, 22],
  ];
  run("convert", corpus(TRACE), counterLog(names, lines), "--no-symbols", "-o", scratch("both.twl"));
  const { pid } = only(answer("report", "processes", scratch("both.twl")).slice(0, 1), { name: "Test.x64" });
  await viewer.open(scratch("both.twl"), "--no-symbols");
  await viewer.click("button", "All processes");
  await viewer.click("menuitem", new RegExp(`^Test.x64 \\(${String(pid)}\\)`));
  const panel = await viewer.showView("Counters");
  await viewer.type("Filter", "Handle Count");
  await expect(cell(viewer.rows(panel), "max(value)")).toHaveText(["11"]);
});

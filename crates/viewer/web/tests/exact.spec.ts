// What is on screen is what was asked, figures come from rows, and the user's work is kept.

import { pathToFileURL } from "node:url";
import { expect } from "@playwright/test";
import { importedSet } from "./sets";
import {
  Viewer,
  answer,
  cell,
  corpus,
  expectFigure,
  printedBy,
  record,
  run,
  scratch,
  test,
  written,
} from "./viewer";

const base = () =>
  written("base.txt", "app!main;app!parse 10\napp!main;app!parse_header 30\napp!main;app!Run(int32) 5\n");

test("an action on a row means that row alone, and a drill gives back what it cleared", async ({
  page,
  viewer,
}) => {
  await viewer.open(base());
  await viewer.click("tab", "Stacks");
  await viewer.choose(viewer.row("app!parse"), "Exclude");
  await expectFigure(viewer.total("Total"), 35);
  await viewer.choose(viewer.row("app!parse_header"), "Drill into");
  await viewer.click("button", "Remove Drilled into app!parse_header");
  await expectFigure(viewer.total("Total"), 35);
  await viewer.type("Find", "app!Run(int32)");
  await expect(viewer.rows()).toHaveCount(1);

  await viewer.type("Fold", "@(");
  await expect(page.getByRole("alert")).toContainText("In the pattern");
  await expect(viewer.row("app!Run(int32)")).toBeVisible();
});

test("a sort, a query that was not run and notes outlast a reload, and notes a restart", async ({
  page,
  viewer,
}) => {
  const trace = base();
  await viewer.open(trace);
  await viewer.click("tab", "Stacks");
  await viewer.click("button", "Name");
  const order = await viewer.rows().allTextContents();
  await viewer.click("tab", "SQL");
  const editor = page.getByRole("textbox", { name: "SQL query" });
  await editor.fill("");
  await editor.pressSequentially("select stack_l");
  await expect(page.getByRole("option", { name: "stack_leaf" })).toBeVisible();
  await editor.press("Enter");
  await editor.pressSequentially("1");
  await viewer.click("button", /^Notes/);
  await viewer.type("Notes", "the parser");
  await viewer.reload();
  await expect(editor.locator(".cm-line")).toHaveText(["select stack_l", "1"]);
  await viewer.click("tab", "Stacks");
  await expect(viewer.rows()).toHaveText(order);

  viewer.close();
  await viewer.open(trace);
  await expect(page.getByRole("region", { name: "Notes" })).toContainText("the parser");
});

test("two tabs keep each other's notes", async ({ page, viewer }) => {
  await viewer.open(base());
  const other = new Viewer(await page.context().newPage());
  await other.page.goto(page.url());
  for (const tab of [viewer, other]) await tab.click("button", /^Notes/);
  for (const [tab, text] of [
    [viewer, "first tab"],
    [other, "second tab"],
  ] as const) {
    await tab.page.getByRole("textbox", { name: "Notes" }).pressSequentially(text);
    await tab.settled();
  }
  await viewer.reload();
  await expect(page.locator(".notes")).toHaveText("first tab second tab");
});

test("a pattern that is not yet entered outlasts a reload", async ({ page, viewer }) => {
  await viewer.open(base());
  await viewer.click("tab", "Stacks");
  await page.getByRole("textbox", { name: "Exclude" }).fill("header");
  await viewer.reload();
  await page.keyboard.press("Enter");
  await expectFigure(viewer.total("Total"), 15);
});

test("a saved comparison has both traces, and its report has the notes", async ({ page, viewer }) => {
  await viewer.open(
    base(),
    "--compare",
    written("test.txt", "app!main;app!parse 10\napp!main;app!fresh 70\n"),
  );
  await viewer.click("tab", "Compare");
  await viewer.choose(viewer.row("app!fresh"), "Drill into");
  await expectFigure(viewer.total("Change"), 70);
  await viewer.click("button", /^Notes/);
  await viewer.type("Notes", "fresh is new");
  const [saved] = await Promise.all([page.waitForEvent("download"), viewer.click("button", "Save a copy")]);
  await saved.saveAs(scratch("copy.twl"));
  await viewer.open(scratch("copy.twl"));
  await expectFigure(viewer.total("Change"), 70);

  run("convert", scratch("copy.twl"), "-o", scratch("report.html"));
  await page.goto(pathToFileURL(scratch("report.html")).href);
  await expect(page.getByRole("region", { name: "Notes" })).toContainText("fresh is new");
});

test("a set's report tells of its changes and outliers", async ({ page }) => {
  run("convert", importedSet(), "-o", scratch("report.html"));
  await page.goto(pathToFileURL(scratch("report.html")).href);
  await expect(page.getByRole("region", { name: /^Changes/ })).toContainText("inflate");
  await expect(page.getByRole("region", { name: "Outliers" })).toContainText("log");
});

test("a counter that is zoomed out keeps its peak and its dip, and says that it shows a mean", async ({
  page,
  viewer,
}) => {
  const line = (second: number) => {
    const time = new Date(second * 1000).toISOString().slice(11, 23);
    return `"01/02/2024 ${time}","${{ 1800: 100, 900: 0 }[second] ?? 50 + (second % 2)}"\n`;
  };
  const header = String.raw`"(PDH-CSV 4.0) (UTC)(0)","\\HOST\Processor(_Total)\% Processor Time"`;
  await viewer.open(
    written("log.csv", `${header}\n${Array.from({ length: 3600 }, (_, second) => line(second)).join("")}`),
  );
  await expect(page.locator(".counter .scale")).toContainText("100%");
  const lowRow = await page.locator(".counter canvas").evaluate((canvas: HTMLCanvasElement) => {
    const pixels = canvas.getContext("2d")?.getImageData(0, 0.9 * canvas.height, canvas.width, 1).data ?? [];
    return [...pixels].filter((_, index) => index % 4 === 3);
  });
  const deepest = lowRow.indexOf(Math.max(...lowRow));
  expect(deepest / lowRow.length).toBeCloseTo(900 / 3600, 1);
  await page.locator(".counter").hover();
  await expect(page.getByRole("tooltip")).toContainText(/Mean of \d readings/);
});

test("events are found by provider, exported in the screen's order, and their details follow the cursor", async ({
  page,
  viewer,
}) => {
  await viewer.open(corpus("etl/microsoft-Tx/KernelNetwork.etl"), "--no-symbols");
  await expect(page.getByRole("region", { name: "Events over time" })).toBeVisible();
  await viewer.click("tab", "Events");
  await viewer.type("Filter", "Kernel-Network");
  await expect(page.locator(".chip")).toHaveText("provider contains Kernel-Network");
  await viewer.click("button", "Time");
  const printed = JSON.parse(printedBy(await viewer.command(), "json")) as { time_ns: number }[];
  await expectFigure(cell(viewer.rows().first(), "time_ns"), printed[0]?.time_ns);
  const exported = (await viewer.exported()).split("\n")[1] ?? "";
  expect(exported).toContain(String(printed[0]?.time_ns));

  await viewer.rows().first().click();
  await page.keyboard.press("End");
  await expectFigure(page.getByLabel("Details").locator("dd").first(), printed.at(-1)?.time_ns);
});

test("the flame chart is walked by keys", async ({ page, viewer }) => {
  await viewer.open(record("waits", ["hang"]));
  await viewer.click("tab", "Stacks");
  await viewer.click("tab", "Flame chart");
  const chart = page.getByRole("img", { name: /^Flame chart/ });
  await chart.press("ArrowDown");
  await expect(chart).toHaveAccessibleName(/^Flame chart, at /);
  await chart.press("Enter");
  expect(viewer.layout().selection).toHaveLength(2);
});

test("a lane's tooltip sums rows", async ({ page, viewer }) => {
  const trace = record("waits", ["hang"]);
  await viewer.open(trace);
  await viewer.click("tab", "Wait chain");
  const [longest] = answer(
    "sql",
    "select tid, time_ns, duration_ns - coalesce(ready_ns, 0) as blocked_ns from waits order by 3 desc limit 1",
    trace,
  );
  const { tid, time_ns, blocked_ns } = longest as Record<string, number>;
  await viewer.type("Thread", String(tid));
  await viewer.type("Time range", `${Number(time_ns) + 1000}ns ${Number(time_ns) + 100_000}ns`);
  await page.keyboard.press("z");
  await viewer.settled();
  // The time in which it was ready is a segment of its own.
  await page.locator(".followed .surface").hover({ position: { x: 200, y: 9 } });
  await expectFigure(page.getByRole("tooltip").locator("b"), blocked_ns);
});

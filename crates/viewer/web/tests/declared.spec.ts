// What the page learns from a view's declaration and a column's type, with no code of its own for either.

import { mkdirSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { type Locator, expect } from "@playwright/test";
import { answer, cell, corpus, expectFigure, expectFigures, info, only, run, scratch, test } from "./viewer";

const TRACE = "etl/microsoft-perfview/net.4.5.2.x64.etl.zip";

function declareViews(views: Record<string, string>): void {
  mkdirSync(scratch("views"));
  for (const [name, query] of Object.entries(views)) writeFileSync(scratch(`views/${name}.sql`), query);
  process.env.TRACEWELL_VIEWS = scratch("views");
}

test.afterEach(() => {
  delete process.env.TRACEWELL_VIEWS;
});

const legend = (within: Locator) => within.locator(".legend button");

test("HTTP requests have their groups and their graph", async ({ viewer }) => {
  const trace = corpus("etl/microsoft-Tx/HTTP_Server.etl");
  await viewer.open(trace);
  const panel = await viewer.showView("HTTP requests");
  const urls = answer("report", "requests", trace, "--by", "url");
  const [slowest = {}] = urls;
  await expectFigures(
    viewer.row(String(slowest.url)),
    slowest,
    "sum(duration_ns)",
    "count",
    "max(duration_ns)",
  );
  await expect(panel.locator(".chart canvas")).toBeVisible();
  await expect(legend(panel).filter({ hasText: String(slowest.url) })).toHaveCount(1);

  await viewer.type("Filter", "windir");
  await expect(viewer.rows(panel)).toHaveText([/windir\.txt/]);

  await viewer.click("tab", "Rows");
  await viewer.rows(panel).first().click();
  await expect(panel.locator(".marked")).toHaveCount(1);
  await viewer.click("tab", "Events");
  await viewer.select("Show", "requests");
  const statuses = answer("report", "requests", trace, "--by", "status").map(({ status }) => String(status));
  await expect(legend(viewer.page.locator(".strip"))).toContainText(statuses.slice(0, 1));
});

test("a user's view has the graph, the grouping and the stacks that it declares", async ({
  page,
  viewer,
}) => {
  declareViews({
    loads: `-- title: Loads
      -- graph: sum(size) by program
      -- group by: program, file
      -- measures: sum(size), count
      -- start column: began
      -- stack column: calls
      -- weight column: size
      select time_ns as began, process as program, path as file, bytes as size, stack as calls
      from disk_io where operation = 'read'`,
  });
  const trace = corpus(TRACE);
  await viewer.open(trace);
  const panel = await viewer.showView("Loads");
  await expect(panel.locator(".draggable")).toHaveText(["Program", "File", "Calls"]);
  const [most = {}] = answer("report", "loads", trace, "--by", "program");
  await expectFigures(viewer.row(String(most.program)), most, "sum(size)", "count");
  await expect(legend(panel).first()).toHaveText(String(most.program));
  await expect(panel.locator(".chart canvas")).toBeVisible();

  await panel.getByRole("button", { name: "Stacks" }).click();
  await expect(page.getByRole("combobox", { name: "Stacks of" })).toHaveValue("loads");
  const names = answer("stacks", trace, "--source", "loads");
  await expectFigure(viewer.total("Total"), only(names, { name: "ROOT" }).inc);
  await expectFigures(viewer.row(String(names[0]?.name)), names[0] ?? {}, "exc", "inc");
  await expect(legend(page.locator(".strip")).first()).toHaveText(String(most.program));
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("a user's view is drawn as lines or as lanes, whatever its columns are called", async ({
  page,
  viewer,
}) => {
  const query = `-- start column: began
    select time_ns as began, duration_ns as took, operation as verb, bytes as size from disk_io`;
  declareViews({
    sizes: `-- graph: line(size) by verb\n${query}`,
    one_line: `-- graph: line(size)\n${query}`,
    turns: `-- graph: lanes by verb\n-- length column: took\n${query}`,
  });
  const trace = corpus(TRACE);
  const verbs = answer("report", "disk_io", trace, "--by", "operation").map(({ operation }) =>
    String(operation),
  );
  await viewer.open(trace);
  const sizes = await viewer.showView("sizes");
  await expect(sizes.locator(".counter-name span")).toHaveText(verbs.toSorted());
  await expect(sizes.locator(".counter .scale").first()).toHaveText(/^[\d.]+ [kM]B/);
  await expect((await viewer.showView("one_line")).locator(".chart canvas")).toBeVisible();
  const turns = await viewer.showView("turns");
  for (const verb of verbs) await expect(turns.locator(".lane-name", { hasText: verb })).toHaveCount(1);
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("an event's fields keep their types and every digit", async ({ page, viewer }) => {
  const [larger, smaller] = ["18014398509481987", "18014398509481986"];
  const event = (ts: number, args: string) =>
    `{"name":"job","ph":"i","pid":7,"tid":7,"ts":${ts},"args":{${args}}}`;
  const events = [
    event(1, `"key":${larger},"state":3,"pid":4242`),
    event(2, `"key":${smaller},"state":"late"`),
    event(3, `"key":12345,"state":4`),
  ];
  writeFileSync(scratch("jobs.json"), `[${events.join(",")}]`);
  await viewer.open(scratch("jobs.json"));
  await viewer.click("tab", "Events");
  const rows = viewer.rows();
  await expect(cell(rows.first(), "fields")).toContainText(`key=${larger}`);
  await rows.first().click();
  for (const name of ["key", "state", "pid"]) await viewer.click("button", `Show ${name} as a column`);
  await expect(cell(rows, "key")).toHaveText([larger, smaller, "12345"]);
  await expect(cell(rows, "fields.pid")).toHaveText(["4242", "", ""]);
  await expect(cell(rows, "key")).toHaveClass([/numeric/, /numeric/, /numeric/]);
  await expect(cell(rows, "state")).toHaveText(["3", "late", "4"]);
  await expect(rows.locator('.numeric[data-column="state"]')).toHaveText(["3", "4"]);

  await viewer.click("button", "Key");
  await viewer.click("button", "Key");
  await expect(cell(rows, "key")).toHaveText(["12345", smaller, larger]);
  const choose = async (action: string) => {
    await cell(rows.last(), "key").click({ button: "right" });
    await viewer.click("menuitem", action);
  };
  await choose("Copy cell");
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(larger);
  await choose("Filter to this Key");
  await expect(cell(rows, "key")).toHaveText([larger]);

  await viewer.click("tab", "SQL");
  await page.getByRole("textbox", { name: "SQL query" }).fill(`SELECT ${larger} AS n`);
  await viewer.click("button", "Run");
  await expect(cell(rows, "n")).toHaveText(["18,014,398,509,481,987"]);
  await expect(cell(rows, "n")).toHaveClass(/numeric/);
});

test("each counter is read in the unit that its rows give", async ({ viewer }) => {
  const counter = (title: string) => `\\\\PC\\Memory\\${title}`;
  const titles = ["% Committed Bytes In Use", "Available Bytes", "Available MBytes"];
  const lines = [
    ["(PDH-CSV 4.0) (UTC)(0)", ...titles.map(counter)],
    ["01/02/2024 10:00:00.000", "40", "2000000", "1500"],
    ["01/02/2024 10:00:01.000", "40", "2000000", "1500"],
  ];
  writeFileSync(scratch("log.csv"), lines.map((cells) => `"${cells.join('","')}"\n`).join(""));
  await viewer.open(scratch("log.csv"));
  await viewer.showView("Counters");
  const readings = ["40.0%", "2.00 MB", "1,500"];
  await expect(cell(viewer.rows(), "max(value)")).toHaveText(readings);
  await viewer.click("tab", "Rows");
  await expect(cell(viewer.rows(), "value")).toHaveText([...readings, ...readings]);
});

test("a trimmed trace begins where it was cut", async ({ page, viewer }) => {
  const part = scratch("part.twl");
  run("convert", corpus(TRACE), "-o", part, "--from", "3", "--to", "4.5");
  await viewer.open(part);
  const range = page.getByRole("textbox", { name: "Time range" });
  await expect(range).toHaveValue(/^3\.000 s – /);
  const duration = page.locator(".facts dl > div", { hasText: "Duration" }).locator("dd");
  const length_ns = info(part).duration_ns - 3e9;
  await expectFigure(duration, length_ns);
  await viewer.type("Time range", "1 4");
  await expect(range).toHaveValue("3.000 s – 4.000 s");

  run("convert", part, "-o", scratch("report.html"));
  await page.goto(pathToFileURL(scratch("report.html")).href);
  await expectFigure(duration, length_ns);
});

test("a link that names the views of a page still opens it", async ({ page, viewer }) => {
  const trace = corpus(TRACE);
  await viewer.open(trace);
  const follow = async (layout: object) => {
    await page.goto(page.url().replace(/(#.*)?$/, `#${encodeURIComponent(JSON.stringify(layout))}`));
    await viewer.settled();
  };
  await follow({ page: "events", events: { view: "all_events", where: ["provider = disk_io"] } });
  await expect(page.getByRole("combobox", { name: "Show" }).locator(":checked")).toHaveText("All records");
  const reads = answer("report", "disk_io", trace);
  await expect(page.getByRole("grid")).toHaveAttribute("aria-rowcount", String(reads.length + 1));

  // The focus is only where the cursor is, and narrows nothing.
  await follow({ page: "stacks", stacks: { source: "cpu_sampled", focus: "clr!?" } });
  const root = only(answer("stacks", trace, "--source", "cpu_sampled"), { name: "ROOT" });
  await expectFigure(viewer.total("Total"), root.inc);
});

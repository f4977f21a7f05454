// What the viewer offers beside the investigations.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { expect } from "@playwright/test";
import {
  answer,
  cell,
  corpus,
  expectFigure,
  expectFigures,
  info,
  only,
  record,
  run,
  scratch,
  test,
} from "./viewer";

const TRACE = "etl/microsoft-perfview/net.4.5.2.x64.etl.zip";
const MARKUP = "<img src=x onerror=alert(1)>";

function folded(name: string, text: string): string {
  writeFileSync(scratch(name), text);
  return scratch(name);
}

test("markup in a process's name stays text", async ({ page, viewer }) => {
  const trace = record("cpu", ["cpu", "50", "</script><script>alert(2)</script>"], MARKUP);
  const expectText = async () => {
    await expect(page.getByText(MARKUP).first()).toBeVisible();
    await expect(page.locator("img")).toHaveCount(0);
  };
  await viewer.open(trace);
  await expectText();
  await page.locator(".surface").last().hover();
  await expect(page.getByRole("tooltip")).toBeVisible();
  await expectText();
  for (const tab of ["Timeline", "Events", "SQL", "Stacks", "Call tree"]) {
    await viewer.click("tab", tab);
    await expectText();
  }
  run("convert", trace, "-o", scratch("report.html"));
  await page.goto(pathToFileURL(scratch("report.html")).href);
  await expectText();
});

test("the report needs nothing else, and its flame graph searches and zooms", async ({ page, viewer }) => {
  run("convert", folded("a.folded", "main;parse 30\nmain;write 10\n"), "-o", scratch("report.html"));
  const requests: string[] = [];
  page.on("request", (request) => requests.push(request.url()));
  await viewer.page.goto(pathToFileURL(scratch("report.html")).href);
  await page.getByRole("textbox", { name: "Find" }).fill("PARSE");
  await expect(page.getByText("75.0% matches")).toBeVisible();
  await page.locator(".flame canvas").click({ position: { x: 20, y: 48 } });
  await expect(page.getByRole("img", { name: "Flame graph, at parse" })).toBeVisible();
  await expect(page.getByRole("button", { name: "Reset zoom" })).toBeVisible();
  expect(requests.filter((url) => !url.startsWith("data:"))).toHaveLength(1);
});

test("the report has a program's arguments only if they are asked for", async ({ page, viewer }) => {
  const secret = "password-of-the-day";
  const trace = record("cpu", ["cpu", "50", secret]);
  run("convert", trace, "-o", scratch("plain.html"));
  expect(readFileSync(scratch("plain.html"), "utf8")).not.toContain(secret);
  await page.goto(pathToFileURL(scratch("plain.html")).href);
  await expect(page.getByRole("cell", { name: "workload" })).toBeVisible();

  run("convert", trace, "-o", scratch("full.html"), "--command-lines");
  await viewer.page.goto(pathToFileURL(scratch("full.html")).href);
  await expect(page.locator(".facts")).toContainText(secret);
  await page.getByRole("cell", { name: "workload" }).hover();
  await expect(page.getByRole("tooltip")).toContainText(secret);
});

test("a pivot is regrouped, filtered, copied and exported", async ({ page, viewer }) => {
  const trace = corpus(TRACE);
  await viewer.open(trace);
  const panel = await viewer.showView("CPU usage (sampled)");
  const chip = (name: string) => panel.locator(".draggable", { hasText: name });
  await viewer.click("button", "Group by another column");
  await viewer.click("menuitem", "Module");
  await chip("Module").dragTo(chip("Process"));
  const modules = answer("report", "cpu_sampled", trace, "--by", "module");
  await expectFigure(cell(viewer.row("mscorlib"), "count"), only(modules, { module: "mscorlib" }).count);

  await viewer.row("mscorlib").click();
  await page.keyboard.press("Control+c");
  const copied = await page.evaluate(() => navigator.clipboard.readText());
  expect(copied.split("\n")[1]).toMatch(/^[\d.]+ s\t[\d,]+\tmscorlib$/);

  await viewer.choose(viewer.row("mscorlib"), "Filter this out");
  const others = modules.filter(({ module }) => module !== "mscorlib");
  await expectFigure(
    viewer.total("Count"),
    others.reduce((sum, { count }) => sum + Number(count), 0),
  );

  for (const column of ["Process", "Stack"]) await viewer.click("button", `Remove ${column}`);
  const download = page.waitForEvent("download");
  await viewer.click("button", "Export as CSV");
  const expected = run(
    "report",
    "cpu_sampled",
    trace,
    "--by",
    "module",
    "--where",
    "not module = mscorlib",
    "--format",
    "csv",
  );
  expect(readFileSync(await (await download).path(), "utf8")).toBe(expected);
});

test("the layout survives a reload, Back, and being saved into a copy", async ({ page, viewer }) => {
  await viewer.open(corpus(TRACE));
  await viewer.click("tab", "Stacks");
  await viewer.type("Time range", "3,000ms to 4.5 s");
  await viewer.type("Include", "Test.x64!");
  const samples = (...more: string[]) =>
    only(answer("stacks", corpus(TRACE), "--from", "3", "--to", "4.5", ...more), { name: "ROOT" }).inc_count;
  const included = samples("--include", "Test.x64!");
  await page.reload();
  await expectFigure(viewer.total("Samples"), included);
  await page.goBack();
  await expectFigure(viewer.total("Samples"), samples());
  await page.goForward();

  await page.keyboard.press("n");
  await page.getByRole("textbox", { name: "Notes" }).fill("DateTime.Now is the cost.");
  const download = page.waitForEvent("download");
  await viewer.click("button", "Save a copy");
  await (await download).saveAs(scratch("copy.twl"));
  await viewer.open(scratch("copy.twl"));
  await expectFigure(viewer.total("Samples"), included);
  await viewer.click("tab", "Overview");
  await expect(page.getByRole("region", { name: "Notes" })).toContainText("DateTime.Now is the cost.");
});

test("the wheel and keys zoom, and the last of many rows is reached", async ({ page, viewer }) => {
  await viewer.open(corpus(TRACE));
  await viewer.click("tab", "Events");
  const range = page.getByRole("textbox", { name: "Time range" });
  const whole = await range.inputValue();
  await page.locator(".surface").last().hover();
  await page.mouse.wheel(0, -200);
  await expect(range).not.toHaveValue(whole);
  await expect(page).toHaveURL(/zoom/);
  const zoomed = await range.inputValue();
  await page.keyboard.press("d");
  await expect(range).not.toHaveValue(zoomed);
  await page.keyboard.press("0");
  await expect(range).toHaveValue(whole);

  await page.getByRole("combobox", { name: "Show" }).selectOption("samples");
  const [last] = answer(
    "sql",
    "SELECT count(*) AS count, max(time_ns) AS time_ns FROM samples",
    corpus(TRACE),
  );
  await expect(page.getByRole("grid")).toHaveAttribute("aria-rowcount", String(Number(last?.count) + 1));
  await page.getByRole("grid").press("End");
  await expectFigure(cell(page.getByRole("row", { selected: true }), "time_ns"), last?.time_ns);
});

test("a preset groups, a column explains itself, and When selects time", async ({ page, viewer }) => {
  await viewer.open(corpus(TRACE));
  await viewer.click("tab", "Stacks");
  await page.getByRole("columnheader", { name: "Inc", exact: true }).hover();
  await expect(page.getByRole("tooltip")).toHaveText(/\w+ \w+/);

  await viewer.click("button", "Presets");
  await page.getByRole("menuitem").first().click();
  await expect(page).toHaveURL(/group/);
  await viewer.settled();
  await viewer.dragAcross(cell(viewer.rows().first(), "when").locator("svg"), 0.3, 0.6);
  const group = viewer.layout().stacks?.group ?? "";
  const names = answer("stacks", corpus(TRACE), "--group", group, ...viewer.selection());
  await expectFigure(viewer.total("Samples"), only(names, { name: "ROOT" }).inc_count);
  await expect(cell(viewer.rows().first(), "name")).toHaveText(String(names[0]?.name));
  await expectFigure(cell(viewer.rows().first(), "exc"), names[0]?.exc);
});

test("SQL completes names, and says what is wrong", async ({ page, viewer }) => {
  await viewer.open(corpus(TRACE));
  await viewer.click("tab", "SQL");
  const editor = page.getByRole("textbox", { name: "SQL query" });
  await editor.fill("SELECT count(*) AS n FROM ");
  await editor.pressSequentially("threa");
  await page.getByRole("option", { name: "threads" }).click();
  await editor.press("Control+Enter");
  await expectFigure(cell(viewer.rows().first(), "n"), answer("report", "threads", corpus(TRACE)).length);
  await editor.fill("SELECT nothing_here FROM threads");
  await viewer.click("button", "Run");
  await expect(page.getByRole("alert")).toContainText("nothing_here");
});

test("a superseded query is cancelled", async ({ page, viewer }) => {
  await viewer.open(folded("a.folded", "main 1\n"));
  await viewer.click("tab", "SQL");
  const editor = page.getByRole("textbox", { name: "SQL query" });
  await editor.fill("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n");
  await editor.press("Control+Enter");
  const cancelled = page.waitForEvent("requestfailed");
  await editor.fill("SELECT 42 AS n");
  await editor.press("Control+Enter");
  expect((await cancelled).postData()).toContain("RECURSIVE");
  await expectFigure(cell(viewer.rows().first(), "n"), 42);
});

test("two traces show as a difference and side by side", async ({ page, viewer }) => {
  const [base, later] = [
    folded("a.folded", "main;parse 30\nmain;write 10\n"),
    folded("b.folded", "main;parse 75\nmain;write 8\n"),
  ];
  await viewer.open(base, "--compare", later);
  await viewer.click("tab", "Compare");
  await expectFigure(cell(viewer.row("parse"), "exc"), 45);
  await expectFigure(cell(viewer.row("write"), "exc"), -2);
  await viewer.click("tab", "Side by side");
  await expectFigure(cell(viewer.row("parse", page.locator(".side").first()), "exc"), 30);
  await expectFigure(cell(viewer.row("parse", page.locator(".side").last()), "exc"), 75);
});

test("a tree opens as far as its path is hot", async ({ viewer }) => {
  await viewer.open(folded("a.folded", "main;hash 60\nmain;hash;interrupt;tick 1\nmain;save 39\n"));
  await viewer.click("tab", "Stacks");
  await viewer.click("tab", "Call tree");
  await expect(cell(viewer.rows(), "name")).toHaveText(["ROOT", "main", "hash", "save"]);
});

test("a sample's weight has its unit among all records", async ({ viewer }) => {
  await viewer.open(record("cpu", ["cpu", "50"]));
  await viewer.click("tab", "Events");
  await expect(cell(viewer.rows().first(), "fields")).toContainText("weight=1.00 ms");
});

test("a name is followed from view to view, found, and drilled into", async ({ page, viewer }) => {
  await viewer.open(
    folded("a.folded", "main;big 90\nmain;load;operator* 6\nmain;save;operator* 3\nmain;operator+ 1\n"),
  );
  await viewer.click("tab", "Stacks");
  await viewer.choose(viewer.row("operator*"), "Show in the call tree");
  const selected = page.getByRole("row", { selected: true });
  await expectFigure(cell(selected, "inc"), 6);
  await viewer.type("Find", "operator\\*");
  await viewer.type("Find", "operator\\*");
  await expectFigure(cell(selected, "inc"), 3);
  await viewer.type("Find", "");
  await viewer.choose(viewer.row("load"), "Show in the flame graph");
  await expect(page.getByText("Matches hold")).toContainText("6 (6.00%)");

  await viewer.click("tab", "By name");
  await viewer.choose(viewer.row("operator*"), "Exclude");
  await expectFigure(viewer.total("Total"), 91);
  await page.goBack();
  await viewer.choose(viewer.row("operator*"), "Drill into");
  await expectFigure(viewer.total("Total"), 9);
});

test("one of thousands of perfmon's counters is found and read in its own unit", async ({ page, viewer }) => {
  const log = corpus("perfmon-csv/SirIsaacFactory-PerflogVisualise/Sample01.csv");
  const name = String.raw`\\E5270\Memory\Available Bytes`;
  const available = only(answer("report", "counters", log, "--by", "name"), { name });
  await viewer.open(log);
  const [memory] = answer("sql", "SELECT count(*) AS count FROM memory", log);
  await expect(page.getByRole("button", { name: "Memory use" }).locator("small")).toHaveText(
    `${Math.round(Number(memory?.count) / 1000)}K`,
  );
  await viewer.click("button", "Open in the timeline");
  await viewer.type("Filter", String.raw`\Memory\Available`);
  await expect(page.locator(".counter-name span")).toHaveText([
    "Available Bytes",
    "Available KBytes",
    "Available MBytes",
  ]);
  await expect(page.locator(".counter .scale").first()).toHaveText(/^[\d.]+ GB/);
  await expectFigure(cell(viewer.row(name), "max(value)"), available.max_value);
  await viewer.row(name).click();
  await expect(page.locator(".one-counter .scale")).toBeVisible();
  await page.locator(".one-counter .surface").hover();
  await expect(page.getByRole("tooltip")).toContainText(/Available Bytes[\d.]+ [MG]B/);
});

test("a heap's type leads to what keeps its largest object alive", async ({ page, viewer }) => {
  const dump = corpus("gcdump/microsoft-perfview/test1.gcdump");
  await viewer.open(dump);
  await viewer.click("button", "Open the Heap page");
  await viewer.type("Filter", "CSSStyleSheet");
  const [type = {}] = answer("heap", dump).filter(({ type }) => String(type).includes("CSSStyleSheet"));
  const first = viewer.rows(page.getByRole("grid", { name: "Types" })).first();
  for (const column of ["count", "bytes", "retained_bytes"])
    await expectFigure(cell(first, column), type[column]);

  await first.click();
  const references = viewer.rows(page.getByRole("grid", { name: "References" }));
  const lines = answer("heap", dump, "--object", String(type.type));
  const at = lines.findIndex(({ role }) => role === "object");
  await expectFigure(cell(references.nth(at), "retained_bytes"), lines[at]?.retained_bytes);
  await references.nth(at - 1).dblclick();
  const owner = references.filter({ hasText: "This object" });
  await expect(cell(owner, "type")).toHaveText(String(lines[at - 1]?.type));

  const rule = "Scope->-10";
  await viewer.type("Priority", rule);
  await viewer.click("button", "Owners");
  await viewer.type("Find", "^.Type +Scope");
  const [before, after] = [[], ["--priority", rule]].map((more) =>
    answer("stacks", dump, ...more).find(({ name }) => name === "(Type  Scope)"),
  );
  expect(after?.inc).toBeLessThan(Number(before?.inc));
  await expectFigure(cell(viewer.rows().first(), "inc"), after?.inc);
});

test("a user's own view is listed, explains its columns, and follows the time range", async ({
  page,
  viewer,
}) => {
  const query = `-- title: Slow reads
    -- question: Which files were slow to read?
    -- column slowest_ns: Its longest read.
    select path, count(*) as reads, max(duration_ns) as slowest_ns
    from disk_io where operation = 'read' group by path order by slowest_ns desc, path`;
  mkdirSync(scratch("views"));
  writeFileSync(scratch("views/my_reads.sql"), query);
  process.env.TRACEWELL_VIEWS = scratch("views");
  try {
    await viewer.open(corpus(TRACE));
    const panel = await viewer.showView("Slow reads");
    await expect(panel).toContainText("Which files were slow to read?");
    const expectRows = async (...range: string[]) => {
      const files = answer("report", "my_reads", corpus(TRACE), ...range);
      await expect(panel.getByRole("grid")).toHaveAttribute("aria-rowcount", String(files.length + 1));
      await expectFigures(viewer.rows(panel).first(), files[0] ?? {}, "reads", "slowest_ns");
      return files.length;
    };
    const all = await expectRows();
    await panel.getByRole("columnheader", { name: "Slowest" }).hover();
    await expect(page.getByRole("tooltip")).toContainText("Its longest read.");
    await viewer.type("Time range", "3 4.5");
    expect(await expectRows(...viewer.selection())).toBeLessThan(all);
  } finally {
    delete process.env.TRACEWELL_VIEWS;
  }
});

test("a cut file lists every view, and does not claim that nothing was lost", async ({ page, viewer }) => {
  const trace = scratch("cut.etl");
  writeFileSync(trace, readFileSync(corpus("etl/JeremyKuhne-filtrace/etw.etl")).subarray(0, 700_000));
  await viewer.open(trace);
  await expect(page.getByRole("navigation", { name: "Views" }).getByRole("button")).toHaveCount(
    info(trace).views.length,
  );
  await expect(page.locator(".facts .problem")).toHaveText("Lost eventsUnknown");
  await expect(page.getByRole("region", { name: "Loss and caveats" })).toContainText("cut short");
});

test("what cannot be shown says why", async ({ page, viewer }) => {
  await viewer.open(corpus(TRACE));
  const panel = await viewer.showView("Waits");
  await expect(panel).toContainText("CSWITCH was not enabled");
  await viewer.click("button", "Copy the command");
  expect(await page.evaluate(() => navigator.clipboard.readText())).toContain("--preset waits");

  await viewer.click("tab", "Stacks");
  await viewer.type("Fold", "{unclosed");
  await expect(page.getByRole("textbox", { name: "Fold", exact: true })).toHaveAttribute(
    "aria-invalid",
    "true",
  );
  await expect(page.getByRole("alert")).toBeVisible();

  await viewer.click("button", "Load symbols…");
  await viewer.click("button", "Load");
  await expect(page.getByRole("dialog").getByRole("row", { name: /^clr / }).first()).toContainText("clr.pdb");
  await page.keyboard.press("Escape");

  await page.goto(page.url().replace(/#.*/, `#${encodeURIComponent('{"page":"timeline","panels":[null]}')}`));
  await viewer.click("button", "Start from the overview");
  viewer.close();
  await viewer.click("tab", "Stacks");
  await expect(page.getByRole("alert").first()).toContainText("not answering");
});

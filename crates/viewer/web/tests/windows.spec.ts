// The first four investigations, on real traces from Windows.

import { execFileSync } from "node:child_process";
import { expect } from "@playwright/test";
import { answer, cell, corpus, example, expectFigure, only, scratch, test } from "./viewer";

const DOTNET_TRACE = "etl/microsoft-perfview/net.4.5.2.x64.etl.zip";
const MAIN = "Test.x64!Test.Program.Main(class System.String[])";

test("high CPU is narrowed to a process and a range, then grouped and folded", async ({ page, viewer }) => {
  const trace = corpus(DOTNET_TRACE);
  const hottest = "mscorlib!System.DateTime.GetDatePart(int32)";
  await viewer.open(trace);
  const busiest = page.getByRole("region", { name: "Top processes" }).getByRole("row").nth(1);
  const process = only(answer("report", "processes", trace), { name: "Test.x64" });
  await expectFigure(busiest.getByRole("cell").last(), process.cpu_ns);
  await busiest.getByRole("button", { name: "Test.x64" }).click();
  await viewer.dragAcross(page.locator(".strip .surface").last(), 0.3, 0.6);

  const scope = ["--process", String(process.pid), ...viewer.selection()];
  const stacks = (...more: string[]) => answer("stacks", trace, ...scope, ...more);
  const names = stacks();
  const samples = Number(only(names, { name: "ROOT" }).inc_count);
  // One busy thread, sampled each millisecond for three tenths of 12.6 s.
  expect(samples / 3775).toBeCloseTo(1, 1);
  await expectFigure(viewer.total("Samples"), samples);
  await expectFigure(
    viewer.total("Broken stacks"),
    names.find(({ name }) => name === "BROKEN")?.inc_percent ?? 0,
  );
  await expect(cell(viewer.rows().first(), "name")).toHaveText(hottest);
  for (const column of ["exc", "exc_percent", "inc", "inc_count"])
    await expectFigure(cell(viewer.row(hottest), column), only(names, { name: hottest })[column]);

  await viewer.choose(viewer.row(hottest), "Show callers and callees");
  const caller = viewer.rows(page.getByRole("grid", { name: "Callers" })).first();
  const callers = stacks("--view", "caller-callee", "--focus", "GetDatePart");
  await expectFigure(
    cell(caller, "inc"),
    only(callers, { name: await cell(caller, "name").innerText() }).inc,
  );

  await viewer.click("tab", "Flame graph");
  await expectFigure(page.getByText("Matches hold").locator("b"), only(names, { name: hottest }).inc);

  await viewer.click("tab", "By name");
  await viewer.choose(viewer.row(hottest), "Group module mscorlib");
  const group = ["--group", "mscorlib!->mscorlib"];
  await expectFigure(
    cell(viewer.row("mscorlib"), "exc_count"),
    only(stacks(...group), { name: "mscorlib" }).exc_count,
  );
  await viewer.type("Fold", "^mscorlib");
  await expectFigure(
    cell(viewer.row(MAIN), "exc_count"),
    only(stacks(...group, "--fold", "^mscorlib"), { name: MAIN }).exc_count,
  );
});

test("a thread's time is split, and its longest wait is explained", async ({ page, viewer }) => {
  const trace = corpus("etl/JeremyKuhne-filtrace/etw.etl");
  const tid = 12388;
  const thread = only(answer("report", "thread_time", trace), { tid });
  await viewer.open(trace);
  const times = await viewer.showView("Thread time");
  await viewer.type("Filter", `tid = ${tid}`);
  await expect(viewer.rows(times)).toHaveCount(1);
  for (const column of ["running_ns", "ready_ns", "waiting_ns"])
    await expectFigure(cell(viewer.rows(times), column), thread[column]);

  const panel = await viewer.showView("Waits");
  await viewer.type("Filter", `tid = ${tid}`);
  const waits = answer("report", "waits", trace, "--where", `tid = ${tid}`);
  await expectFigure(viewer.total("Count", panel), waits.length);
  await viewer.click("tab", "Rows");
  await viewer.click("button", "Duration");
  const longest = only(waits, { duration_ns: Math.max(...waits.map((wait) => Number(wait.duration_ns))) });
  await expectFigure(cell(viewer.rows(panel).first(), "duration_ns"), longest.duration_ns);
  await viewer.rows(panel).first().click();
  await viewer.click("button", "Walk the wait chain");
  const steps = answer("chain", trace, "--tid", String(tid), ...viewer.selection());
  await expect(cell(viewer.rows(), "what")).toHaveText(steps.map(({ what }) => String(what)));
  await expectFigure(cell(viewer.rows().nth(1), "duration"), steps[1]?.duration_ns);
  await expect(viewer.rows().nth(1)).toContainText(String(longest.reason));

  await page.keyboard.press("0");
  await viewer.click("tab", "Stacks");
  await page.getByRole("combobox", { name: "Stacks of" }).selectOption("waits");
  await viewer.type("Include", `Thread (${tid})`);
  const byStack = answer("stacks", trace, "--source", "waits", "--include", `Thread (${tid})`);
  await expectFigure(viewer.total("Samples"), waits.length);
  await expectFigure(viewer.total("Total"), only(byStack, { name: "ROOT" }).inc);
});

// No public trace at hand has ReadyThread events, so this one is generated.
test("a wait leads to the thread that readied it", async ({ page, viewer }) => {
  const trace = scratch("switches.etl");
  execFileSync(example("generate"), [trace, "1", "500", "switches"]);
  const [wait = {}] = answer("report", "waits", trace, "--where", "waker_tid > 0", "--sort", "-duration_ns");
  await viewer.open(trace);
  const panel = await viewer.showView("Waits");
  await viewer.click("tab", "Rows");
  await viewer.type("Filter", "waker_tid > 0");
  await viewer.click("button", "Duration");
  const longest = viewer.rows(panel).first();
  await expectFigure(cell(longest, "duration_ns"), wait.duration_ns);
  await expectFigure(cell(longest, "waker_tid"), wait.waker_tid);
  await longest.click();
  await viewer.click("button", "Walk the wait chain");

  const expectChainOf = async (tid: unknown) => {
    const steps = answer("chain", trace, "--tid", String(tid), ...viewer.selection());
    await expect(page.getByRole("textbox", { name: "Thread" })).toHaveValue(String(tid));
    await expect(page.getByRole("grid")).toHaveAttribute("aria-rowcount", String(steps.length + 1));
    for (const [index, step] of steps.slice(0, 3).entries()) {
      await expect(cell(viewer.rows().nth(index), "what")).toHaveText(String(step.what));
      await expectFigure(cell(viewer.rows().nth(index), "duration"), step.duration_ns);
    }
    return steps;
  };
  const steps = await expectChainOf(wait.tid);
  await viewer.row(String(steps.find(({ tid }) => tid === wait.waker_tid)?.what)).click();
  await viewer.click("button", `Walk from thread ${String(wait.waker_tid)}`);
  await expectChainOf(wait.waker_tid);
});

test("a provider's events are filtered by a field, and their stacks say who wrote them", async ({
  page,
  viewer,
}) => {
  const trace = corpus(DOTNET_TRACE);
  await viewer.open(trace);
  await viewer.click("tab", "Events");
  await page.getByRole("combobox", { name: "Show" }).selectOption("events");
  await viewer.click("button", "Event type");
  await viewer.click("menuitem", /^GC\/AllocationTick/);
  await viewer.type("Filter", "process = Test.x64");
  await viewer.rows().first().click();
  await viewer.click("button", "Show TypeName as a column");
  await viewer.type("Filter", "TypeName = System.Object");

  const conditions = ["event = GC/AllocationTick", "process = Test.x64", "TypeName = System.Object"];
  const where = conditions.flatMap((condition) => ["--where", condition]);
  const [first = {}, ...others] = answer("report", "events", trace, ...where);
  await expect(page.getByRole("grid")).toHaveAttribute("aria-rowcount", String(others.length + 2));
  const row = viewer.rows().first();
  await expect(cell(row, "TypeName")).toHaveText("System.Object");
  await expectFigure(cell(row, "time_ns"), first.time_ns);
  const caller = (first.stack as string[]).findLast((frame) => !frame.endsWith("!?")) ?? "no named frame";
  await expect(cell(row, "stack")).toContainText(caller);

  await viewer.click("button", "Stacks");
  await viewer.type("Find", "Program.Main");
  const names = answer("stacks", trace, "--source", "events", ...where);
  await expectFigure(viewer.total("Samples"), others.length + 1);
  await expectFigure(cell(viewer.row(MAIN), "inc_count"), only(names, { name: MAIN }).inc_count);
});

test("a program's start is told by its opens, disk reads and hard faults", async ({ page, viewer }) => {
  const trace = corpus(DOTNET_TRACE);
  const program = only(answer("report", "processes", trace), { name: "Test.x64" });
  const runtime = String.raw`C:\Windows\Microsoft.NET\Framework64\v4.0.30319\clr.dll`;
  await viewer.open(trace);
  await viewer.click("button", "All processes");
  await viewer.click("menuitem", /^Test\.x64/);
  await viewer.type("Time range", `${String(program.start_ns)} ${Number(program.start_ns) + 3e9} ns`);
  const scope = ["--process", String(program.pid), ...viewer.selection()];

  const files = await viewer.showView("File I/O");
  await expectFigure(viewer.total("Count", files), answer("report", "file_io", trace, ...scope).length);
  for (const [title, view] of [
    ["Page faults", "faults"],
    ["Disk I/O", "disk_io"],
  ] as const) {
    const panel = await viewer.showView(title);
    await viewer.type("Filter", "clr.dll");
    await viewer.row("Test.x64", panel).click();
    await page.keyboard.press("*");
    const read = only(answer("report", view, trace, ...scope, "--by", "path"), { path: runtime });
    expect(read.count).toBe(74);
    for (const [column, name] of [
      ["count", "count"],
      ["sum(bytes)", "bytes"],
      ["sum(duration_ns)", "duration_ns"],
    ] as const)
      await expectFigure(cell(viewer.row(runtime, panel), column), read[name]);
  }

  await viewer.choose(viewer.row(runtime), "Open in the stack window");
  await page.getByRole("combobox", { name: "Weight" }).selectOption("bytes");
  const names = answer(
    "stacks",
    trace,
    ...scope,
    "--source",
    "disk_io",
    "--weight",
    "bytes",
    "--where",
    `path = ${runtime}`,
  );
  await expectFigure(viewer.total("Total"), only(names, { name: "ROOT" }).inc);
  await expectFigure(cell(viewer.row(String(names[0]?.name)), "exc"), names[0]?.exc);
});

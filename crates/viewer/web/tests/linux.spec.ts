// Investigations on recordings of a program whose behaviour is known. Recording needs root.

import { rmSync, writeFileSync } from "node:fs";
import { expect } from "@playwright/test";
import {
  answer,
  cell,
  compiled,
  expectFigure,
  expectFigures,
  info,
  need,
  only,
  record,
  run,
  scratch,
  test,
} from "./viewer";

test("high CPU leads from the overview to a source line", async ({ page, viewer }) => {
  const trace = record("cpu", ["cpu", "300"]);
  const names = answer("stacks", trace);
  await viewer.open(trace);
  await viewer.click("button", /^workload!checksum takes/);
  const callers = page.getByRole("grid", { name: "Callers" });
  await expect(cell(viewer.rows(callers), "name")).toHaveText([
    "workload!parse_input",
    "workload!write_output",
  ]);
  const caller = only(answer("stacks", trace, "--view", "caller-callee", "--focus", "checksum"), {
    name: "workload!parse_input",
  });
  await expectFigure(cell(viewer.rows(callers).first(), "inc_count"), caller.inc_count);

  await viewer.click("tab", "Source");
  const hottest = page.getByRole("row", { selected: true });
  await expect(hottest).toContainText("round < 200000");
  const line = Number(await cell(hottest, "line").innerText());
  await expectFigure(
    cell(hottest, "exc"),
    only(answer("stacks", trace, "--view", "line", "--focus", "checksum"), { line }).exc,
  );

  await viewer.click("tab", "By name");
  await expectFigure(viewer.total("Samples"), only(names, { name: "ROOT" }).inc_count);
  await viewer.choose(viewer.row("workload!checksum"), "Fold");
  const folded = only(answer("stacks", trace, "--fold", "workload!checksum"), {
    name: "workload!parse_input",
  });
  await expectFigure(cell(viewer.row("workload!parse_input"), "exc_count"), folded.exc_count);
});

test("a hang leads from the waiting thread to its waker", async ({ page, viewer }) => {
  const trace = record("waits", ["hang"]);
  const threads = answer("report", "thread_time", trace);
  const main = only(threads, { tid: threads[0]?.pid });
  await viewer.open(trace);
  const times = await viewer.showView("Thread time");
  const row = viewer
    .rows(times)
    .filter({ has: page.locator("[data-column=tid]").getByText(String(main.tid)) });
  for (const column of ["running_ns", "ready_ns", "waiting_ns"])
    await expectFigure(cell(row, column), main[column]);

  const waits = await viewer.showView("Waits");
  await viewer.click("tab", "Rows");
  await viewer.type("Filter", `tid = ${String(main.tid)}`);
  await viewer.click("button", "Duration");
  await viewer.rows(waits).first().click();
  await expect(waits.getByRole("list", { name: "Stack", exact: true })).toContainText(
    "workload!wait_for_index",
  );
  await viewer.click("button", "Walk the wait chain");

  const steps = answer("chain", trace, "--tid", String(main.tid), ...viewer.selection());
  const running = only(steps, { what: "running in workload!checksum" });
  await expectFigure(cell(viewer.row("running in workload!checksum"), "duration"), running.duration_ns);
  expect(running.duration_ns).toBeGreaterThan(350e6);
  await viewer.row("running in workload!checksum").click();
  await expect(page.getByRole("list", { name: "Stack" })).toContainText("workload!rebuild_index");

  await page.keyboard.press("0");
  await viewer.type("Thread", "");
  await page
    .locator(".lanes .surface")
    .first()
    .click({ position: { x: 600, y: 27 } });
  await expect(page.getByRole("textbox", { name: "Thread" })).toHaveValue(String(main.tid));
});

test("the stacks of network events say who sends", async ({ page, viewer }) => {
  const trace = record("network", ["network"]);
  await viewer.open(trace);
  const panel = await viewer.showView("Network");
  await expect(panel.getByRole("group", { name: "Group by" })).toContainText("Stack");
  await viewer.expand(viewer.row("workload", panel));
  await expectFigure(cell(viewer.row("send", panel), "sum(bytes)"), 7000);
  await viewer.choose(viewer.row("send", panel), "Open in the stack window");
  await page.getByRole("combobox", { name: "Weight" }).selectOption("bytes");
  await viewer.type("Find", "send_");

  const names = answer(
    "stacks",
    trace,
    "--source",
    "network",
    "--weight",
    "bytes",
    "--where",
    "operation = send",
  );
  for (const [name, calls, bytes] of [
    ["workload!send_heartbeat", 20, 2000],
    ["workload!send_report", 5, 5000],
  ] as const) {
    expect(only(names, { name })).toMatchObject({ inc: bytes, inc_count: calls });
    await expectFigure(cell(viewer.row(name), "inc"), bytes);
    await expectFigure(cell(viewer.row(name), "inc_count"), calls);
  }
});

test("file I/O and disk I/O after a mark are compared by path and stack", async ({ page, viewer }) => {
  const path = scratch("cache.bin");
  const [trace, name] = [scratch("io.twl"), `viewer-test-${process.pid}`];
  const script = '"$1" io "$2.early" && "$3" mark --name "$4" saving && "$1" io "$2"';
  const words = [compiled("workload"), path, need("TRACEWELL_BIN"), name];
  run("record", "-o", trace, "--name", name, "--preset", "io", "--", "sh", "-c", script, "sh", ...words);
  await viewer.open(trace);
  const marks = await viewer.showView("Marks");
  await marks.locator(".flag").click();
  expect(viewer.layout().selection?.[0]).toBe(
    only(answer("report", "marks", trace), { text: "saving" }).time_ns,
  );
  const marked = viewer.selection();
  for (const [title, view] of [
    ["Disk I/O", "disk_io"],
    ["File I/O", "file_io"],
  ] as const) {
    const panel = await viewer.showView(title);
    await viewer.expand(viewer.row("workload", panel));
    const written = only(answer("report", view, trace, ...marked, "--by", "process,operation"), {
      process: "workload",
      operation: "write",
    });
    expect(written.bytes).toBeGreaterThanOrEqual(32 * 65536);
    await expectFigure(cell(viewer.row("write", panel), "sum(bytes)"), written.bytes);
    await expectFigure(cell(viewer.row("write", panel), "count"), written.count);
  }
  const files = page.getByRole("region", { name: "File I/O" });
  await viewer.row("write", files).click();
  await page.keyboard.press("*");
  await expectFigure(cell(viewer.row(path, files), "count"), 32);
  await viewer.click("button", "Stacks");
  await viewer.type("Find", "save_cache");
  const saving = only(answer("stacks", trace, ...marked, "--source", "file_io"), {
    name: "workload!save_cache",
  });
  await expectFigure(cell(viewer.row("workload!save_cache"), "inc_count"), saving.inc_count);
});

test("a growing process leads to the call that keeps its memory", async ({ page, viewer }) => {
  const trace = record("memory", ["leak"]);
  const [leaker, tidy] = ["workload!remember_request", "workload!parse_request"];
  const kept = (...range: string[]) => answer("stacks", trace, "--source", "net_heap", ...range);
  await viewer.open(trace);
  await expect(page.getByRole("region", { name: "Findings" })).toContainText(leaker);

  const use = await viewer.showView("Memory use");
  const name = "resident_native_heap_bytes";
  const resident = only(answer("report", "memory", trace), { name, process: "workload" });
  expect(resident.max_value).toBeGreaterThan(2e6);
  await viewer.type("Filter", name);
  await expectFigures(viewer.row(name, use), resident, "max(value)");
  await expect(use.getByLabel("Totals")).toBeEmpty();

  const panel = await viewer.showView("Outstanding heap blocks");
  const process = only(answer("report", "net_heap", trace, "--by", "process"), { process: "workload" });
  await expectFigures(viewer.row("workload", panel), process, "sum(bytes)");
  await viewer.choose(viewer.row("workload", panel), /^Expand the hottest path/);
  await expectFigure(cell(viewer.row(leaker, panel), "sum(bytes)"), 120 * 100_000);
  await expectFigure(cell(viewer.row(leaker, panel), "sum(count)"), 120);

  await viewer.click("button", "Stacks");
  await viewer.type("Find", "_request");
  expect([leaker, tidy].map((each) => only(kept(), { name: each }).inc)).toEqual([120 * 100_000, 0]);
  await expectFigure(cell(viewer.row(leaker), "inc"), 120 * 100_000);
  await expectFigure(cell(viewer.row(tidy), "inc"), 0);
  await viewer.dragAcross(page.locator(".strip .surface").last(), 0.3, 0.7);
  const added = only(kept(...viewer.selection()), { name: leaker }).inc;
  expect(added).toBeLessThan(120 * 100_000);
  await expectFigure(cell(viewer.row(leaker), "inc"), added);

  // Frees are not added to allocations, and the totals say so.
  await expect(page.getByLabel("Totals")).not.toContainText("Only rows where");
  await viewer.select("Stacks of", "allocations");
  await expect(viewer.total("Only rows where")).toContainText("operation");
  const allocated = answer("stacks", trace, "--source", "allocations", ...viewer.selection());
  await expectFigure(viewer.total("Total"), only(allocated, { name: "ROOT" }).inc);
});

test("a ring that a trigger stopped shows the spike before it, and the interrupts", async ({
  page,
  viewer,
}) => {
  const [trace, log] = [scratch("spike.twl"), scratch("server.log")];
  writeFileSync(log, "");
  const ring = ["--preset", "cpu", "--on", "INTERRUPT+DPC", "--ring", "16M"];
  const trigger = ["--stop-on", `log:${log}~slow request`, "--trigger-delay", "200ms"];
  const ending = ["--stop-command", `rm '${log}'`, "--duration", "60"];
  try {
    run("record", "-o", trace, ...ring, ...trigger, ...ending, "--", compiled("workload"), "spike", log);
  } finally {
    rmSync(log, { force: true });
  }
  const [mark = {}] = answer("report", "marks", trace);
  expect(mark.text).toContain("slow request");
  await viewer.open(trace);
  const marks = await viewer.showView("Marks");
  await marks.locator(".flag").click();
  expect(viewer.layout().selection?.[0]).toBe(mark.time_ns);

  // The last seconds are from the spike's first sample on, however busy the machine was.
  const spike = "workload!compact_cache";
  const [first = {}] = answer("report", "samples", trace, "--where", `stack contains ${spike}`);
  await viewer.type("Time range", `${String(first.time_ns)} ${info(trace).duration_ns} ns`);
  const panel = await viewer.showView("Interrupts");
  const kinds = answer("report", "interrupts", trace, "--by", "kind", ...viewer.selection());
  expect(kinds.length).toBeGreaterThan(0);
  for (const kind of kinds)
    await expectFigures(
      viewer.row(String(kind.kind), panel),
      kind,
      "count",
      "sum(duration_ns)",
      "max(duration_ns)",
    );

  await viewer.click("tab", "Stacks");
  await viewer.type("Find", "workload!");
  const cost = only(answer("stacks", trace, ...viewer.selection()), { name: spike });
  expect(cost.inc_percent).toBeGreaterThan(50);
  await expectFigures(viewer.row(spike), cost, "inc", "inc_percent", "inc_count");
  await expect(page.locator(".ruler .mark")).toHaveCount(1);
});

test("a regression is named by function, and handed over in one file", async ({ page, viewer }) => {
  const [base, later] = [record("cpu", ["cpu", "100"]), record("cpu", ["cpu", "500"])];
  const slower = "workload!parse_input";
  expect(() => run("diff", base, later, "--fail-over", "10")).toThrow(expect.objectContaining({ status: 3 }));
  const changes = answer("diff", base, later);
  expect(only(changes, { name: slower }).inc).toBeGreaterThan(300e6);
  await viewer.open(base, "--compare", later);
  await viewer.click("tab", "Compare");
  await expect(cell(viewer.rows().first(), "name")).toHaveText("workload!checksum");
  await expectFigure(viewer.total("Change"), only(changes, { name: "ROOT" }).inc);
  await viewer.type("Find", "workload!");
  for (const name of [slower, "workload!write_output"])
    await expectFigures(viewer.row(name), only(changes, { name }), "inc", "base_inc", "test_inc");

  await viewer.click("tab", "Overweight");
  await expectFigures(
    viewer.row(slower),
    only(answer("diff", base, later, "--view", "overweight"), { name: slower }),
    "delta",
  );

  await viewer.click("tab", "Stacks");
  await viewer.click("tab", "Test");
  await viewer.choose(viewer.row(slower), "Drill into");
  await page.keyboard.press("n");
  await page.getByRole("textbox", { name: "Notes" }).fill("Parsing takes five times as long.");
  const download = page.waitForEvent("download");
  await viewer.click("button", "Save a copy");
  await (await download).saveAs(scratch("copy.twl"));
  const cost = only(answer("stacks", later), { name: slower }).inc;
  for (const trace of [base, later]) rmSync(trace);
  await viewer.open(scratch("copy.twl"));
  await expectFigure(viewer.total("Total"), cost);
  await viewer.click("tab", "Overview");
  await expect(page.getByRole("region", { name: "Notes" })).toContainText("five times as long");
});

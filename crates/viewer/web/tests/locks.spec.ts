// Locks and single waits, in a recording of a program whose behaviour is known. Recording needs root.

import { expect } from "@playwright/test";
import { answer, cell, compiled, expectFigure, info, only, record, run, scratch, test } from "./viewer";

test("a finding leads to its lock, with its waiters and what its holder did", async ({ page, viewer }) => {
  const trace = record("waits", ["lock"]);
  await viewer.open(trace);
  await viewer.click("button", /for the mutex document, held in workload!slow_save/);
  const lock = only(answer("report", "locks", trace, "--by", "lock"), { lock: "document" });
  const row = viewer.row("document", page.getByRole("grid", { name: "Locks", exact: true }));
  await expectFigure(cell(row, "waited"), lock.duration_ns);
  await expectFigure(cell(row, "waits"), lock.count);
  await expectFigure(cell(row, "longest"), lock.max_duration_ns);
  for (const [name, where] of [
    ["Lock waits", "workload!draw_frames"],
    ["Lock holders", "workload!slow_save"],
  ] as const) {
    const panel = page.getByRole("region", { name });
    await viewer.choose(viewer.rows(panel).first(), /^Expand the hottest path/);
    await expect(panel.locator(".rows")).toContainText(where);
  }
});

test("a click on one wait walks that wait alone", async ({ page, viewer }) => {
  const trace = record("waits", ["lock"]);
  const waits = answer("sql", "select * from locks order by duration_ns desc limit 1", trace);
  const wait = only(waits, { lock: "document" });
  const middleNs = Number(wait.time_ns) + Number(wait.duration_ns) / 2;
  await viewer.open(trace);
  await viewer.click("tab", "Wait chain");
  const lanes = page.locator(".lanes .surface").first();
  const width = (await lanes.boundingBox())?.width ?? 0;
  const lane = (await page.locator(".lane-name").allInnerTexts()).findIndex((name) =>
    name.includes(String(wait.tid)),
  );
  await lanes.click({ position: { x: (width * middleNs) / info(trace).duration_ns, y: 9 + 18 * lane } });
  await expect(page.locator(".verdict")).toContainText(
    '"saver", which was waiting for a timer in workload!slow_save',
  );
  // A lock's wait ends at the wake-up, and the chain goes on until the thread has a CPU.
  const untilRunning = `select * from waits where time_ns = ${String(wait.time_ns)}`;
  const whole = only(answer("sql", untilRunning, trace), { tid: wait.tid });
  await expectFigure(cell(viewer.rows().first(), "duration"), whole.duration_ns);
});

test("a wait that timed out is one for its lock, and threads have their names", async ({ page, viewer }) => {
  await viewer.open(record("waits", ["timeout"]));
  await viewer.click("tab", "Wait chain");
  await viewer.type("Thread", "workload");
  await expect(page.locator(".verdict")).toContainText("the mutex document");
  await expect(page.locator(".lane-name", { hasText: "holder" })).toHaveCount(1);
  await viewer.type("Thread", "holder");
  await expect(cell(viewer.rows().first(), "what")).toContainText('"holder"');
  await viewer.type("Thread", "nobody");
  await expect(page.getByRole("alert")).toContainText("no such thread");
  await expect(cell(viewer.rows().first(), "what")).toContainText('"holder"');
});

test("a walk goes on to a thread outside the chosen process", async ({ page, viewer }) => {
  const trace = scratch("walk.twl");
  run(
    "record",
    "-o",
    trace,
    "--preset",
    "waits",
    "--",
    "sh",
    "-c",
    '"$0" cpu 300; true',
    compiled("workload"),
  );
  await viewer.open(trace);
  await viewer.click("button", "All processes");
  await viewer.click("menuitem", /^sh \(/);
  await viewer.click("tab", "Wait chain");
  await viewer.choose(
    viewer.rows().filter({ hasText: "waiting for workload" }).first(),
    /^Walk from this thread/,
  );
  const [verdict = ""] = run("chain", trace, "--thread", "workload").split("\n");
  await expect(page.locator(".verdict")).toHaveText(verdict);
});

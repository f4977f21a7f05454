// Latency and memory growth, on a real .NET program whose behaviour is known. It needs root and the .NET SDK.

import { execFileSync, spawn } from "node:child_process";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect } from "@playwright/test";
import { answer, cell, expectFigure, expectFigures, only, run, scratch, test } from "./viewer";

let shop = "";

test.beforeAll(() => {
  for (const name of [
    "CLI_TELEMETRY_OPTOUT",
    "NOLOGO",
    "CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE",
    "SYSTEM_GLOBALIZATION_INVARIANT",
  ])
    process.env[`DOTNET_${name}`] = "1";
  process.env.DOTNET_LTTNG = "0";
  const folder = scratch("shop");
  cpSync(join(import.meta.dirname, "../../../tracewell/tests/programs/shop"), folder, { recursive: true });
  execFileSync("dotnet", ["build", "-c", "Release", "-o", "bin", "--disable-build-servers"], { cwd: folder });
  shop = join(folder, "bin/shop.dll");
});

test("latency is read from pauses, allocations, JIT, exceptions and requests", async ({ page, viewer }) => {
  const trace = scratch("shop.twl");
  run("record", "-o", trace, "--preset", "dotnet", "--provider", "*Shop", "--", "dotnet", shop);
  const report = (view: string, ...more: string[]) => answer("report", view, trace, ...more);
  await viewer.open(trace);
  await expect(page.locator(".facts .figures div", { hasText: "Lost events" })).toHaveText("Lost eventsNone");

  const pauses = await viewer.showView("GC statistics");
  const [all = {}] = report("gc_summary", "--by", "process");
  await expectFigures(viewer.row("dotnet", pauses), all, "count", "sum(pause_ns)", "max(pause_ns)");
  const collections = await viewer.showView("Garbage collections");
  await viewer.click("tab", "Rows");
  const induced = only(report("gcs"), { reason: "Induced" });
  await expectFigures(
    viewer.row("Induced", collections),
    induced,
    "generation",
    "pause_ns",
    "heap_after_bytes",
  );

  const allocations = await viewer.showView("Managed allocations");
  await viewer.expand(viewer.row("dotnet", allocations));
  const [most = {}] = report("managed_allocations", "--by", "type");
  expect(most.type).toBe("System.Byte[]");
  await expectFigures(viewer.row("System.Byte[]", allocations), most, "sum(bytes)", "count");

  const jit = await viewer.showView("JIT compilation");
  await expectFigure(viewer.total("Count", jit), report("jit").length);
  await viewer.click("tab", "Rows");
  await viewer.type("Filter", "method contains Program.Hot");
  const method = "Program.Hot(int64)";
  await expectFigures(
    viewer.row(method, jit),
    only(report("jit"), { method }),
    "duration_ns",
    "native_bytes",
  );

  const exceptions = await viewer.showView("Exceptions");
  expect(report("exceptions")).toHaveLength(5);
  await viewer.choose(viewer.row("dotnet", exceptions), /^Expand the hottest path/);
  await expectFigure(cell(viewer.row("System.InvalidOperationException", exceptions), "count"), 5);

  const spans = await viewer.showView("Spans");
  await viewer.click("tab", "Rows");
  for (const request of report("spans"))
    await expectFigures(viewer.row(String(request.detail), spans), request, "time_ns", "duration_ns");
  await expect(viewer.rows(spans)).toHaveCount(2);

  await viewer.click("tab", "Stacks");
  await viewer.select("Stacks of", "tasks");
  await viewer.type("Include", "/long");
  await viewer.type("Find", "AWAIT_TIME|/long");
  const parts = answer("stacks", trace, "--source", "tasks", "--include", "/long");
  const awaited = only(parts, { name: "AWAIT_TIME" });
  expect(awaited.exc).toBeGreaterThan(300e6);
  await expectFigures(viewer.row("AWAIT_TIME"), awaited, "exc", "exc_percent");
  await expectFigure(viewer.total("Total"), only(parts, { name: "ROOT" }).inc);
});

const receiptsIn = (dump: string) => Number(only(answer("heap", dump), { type: "shop!Receipt" }).count);

/** Two snapshots of the program as it serves, with at least one whole round of its leak between them. */
async function snapshots(): Promise<[string, string]> {
  const server = spawn("dotnet", [shop, "serve"], { stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface(server.stdout)[Symbol.asyncIterator]();
  const take = async (name: string) => {
    for (let request = 0; request < 3; request++) await lines.next();
    run("heap", "--pid", String(server.pid), "-o", scratch(name));
    return scratch(name);
  };
  try {
    const before = await take("before.gcdump");
    // Some of the lines may have been written before that snapshot.
    for (let attempt = 0; ; attempt++) {
      const after = await take(`after-${attempt}.gcdump`);
      if (receiptsIn(after) >= receiptsIn(before) + 5000 || attempt === 5) return [before, after];
    }
  } finally {
    server.kill();
  }
}

test("two heap snapshots show what grew, and the static field that holds it", async ({ page, viewer }) => {
  const [before, after] = await snapshots();
  await viewer.open(before, "--compare", after);
  await viewer.click("tab", "Compare");
  await viewer.type("Find", "!Receipt$");
  const grown = only(answer("diff", before, after), { name: "shop!Receipt" });
  expect(grown.inc).toBeGreaterThan(5000 * 1000);
  await expectFigures(viewer.row("shop!Receipt"), grown, "exc", "inc", "base_inc", "test_inc");

  await viewer.click("tab", "Heap");
  await viewer.click("tab", "Test");
  await viewer.type("Filter", "Receipt");
  const receipts = viewer.row("Receipt", page.getByRole("grid", { name: "Types" }));
  await expectFigures(
    receipts,
    only(answer("heap", after), { type: "shop!Receipt" }),
    "count",
    "bytes",
    "retained_bytes",
  );
  await receipts.click();
  const owners = viewer
    .rows(page.getByRole("grid", { name: "References" }))
    .filter({ hasText: "Kept alive by" });
  const path = answer("heap", after, "--object", "shop!Receipt").filter(({ role }) => role === "owner");
  await expect(cell(owners, "type")).toHaveText(path.map(({ type }) => String(type)));
  await expect(owners.filter({ hasText: "static var Leaked" })).toHaveCount(1);
  await expectFigures(owners.last(), path.at(-1) ?? {}, "retained_bytes");
});

// The Build page, on recordings of a parallel make with one step that nothing runs beside.

import { writeFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { answer, cell, compiled, expectFigure, info, only, run, scratch, test, written } from "./viewer";

function recordMake(linkMs: number): string {
  const trace = scratch(`${linkMs}.twl`);
  for (const program of ["compile", "link"]) compiled(program);
  const rules = `all: a b c d e f\n\t./link cpu ${linkMs}\na b c d e f:\n\t./compile cpu 50 $@\n`;
  writeFileSync(scratch("Makefile"), rules);
  run("record", "-o", trace, "--preset", "overview", "--", "make", "-s", "-j3", "-C", scratch("."));
  return trace;
}

test("a build's serial step is found, zoomed to and selected", async ({ page, viewer }) => {
  const trace = recordMake(1200);
  await viewer.open(trace);
  await viewer.click("button", "Open the Build page");
  const figure = (name: string) => page.locator(`[data-figure=${name}] dd`);
  const total = only(answer("report", "build", trace), { section: "total" });
  for (const name of ["duration_ns", "cpu_ns", "count", "working"])
    await expectFigure(figure(name), total[name]);

  const [stretch = {}] = answer("report", "build_serial", trace);
  expect(stretch.name).toBe("link");
  expect(stretch.duration_ns).toBeGreaterThan(1200e6);
  await expectFigure(cell(viewer.rows().first(), "duration_ns"), stretch.duration_ns);
  await expect(cell(viewer.rows().first(), "command_line")).toContainText("cpu 1200");
  await expect(page.locator(".serial").first()).toBeVisible();

  await viewer.click("tab", "Cost per tool");
  const compile = only(answer("report", "build_tools", trace), { name: "compile" });
  await expectFigure(cell(viewer.row("compile"), "count"), 6);
  await expectFigure(cell(viewer.row("compile"), "cpu_ns"), compile.cpu_ns);

  await viewer.click("tab", "Longest steps");
  await viewer.type("Filter", "name = compile");
  // Each report keeps its own filters.
  await viewer.click("tab", "Cost per tool");
  await expect(viewer.row("link")).toBeVisible();
  await viewer.reload();
  await viewer.click("tab", "Longest steps");
  await expect(viewer.rows()).toHaveCount(6);
  const [step = {}] = answer("report", "build_steps", trace, "--where", "name = compile");
  await viewer.rows().first().dblclick();
  const [from = 0, to = 0] = viewer.layout().zoom ?? [];
  expect(from).toBeLessThanOrEqual(Number(step.start_ns));
  expect(to).toBeGreaterThanOrEqual(Number(step.end_ns));
  expect((to - from) / (Number(step.end_ns) - Number(step.start_ns))).toBeCloseTo(2);
  await viewer.click("button", "Close the details");
  await viewer.click("button", "Show the whole trace (0)");

  // The first row of the tree is make, and under it the link is the last to run.
  const link = only(answer("report", "build_steps", trace), { name: "link" });
  const tree = page.locator(".process-tree .surface");
  const middle = (Number(link.start_ns) + Number(link.end_ns)) / 2 / info(trace).duration_ns;
  const position = { x: middle * ((await tree.boundingBox())?.width ?? 0), y: 26 };
  await tree.hover({ position });
  await expect(page.getByRole("tooltip")).toContainText(`link (${String(link.pid)})`);
  await expect(page.getByRole("tooltip")).toContainText("On the chain");
  await tree.click({ position });
  await expect(page.getByRole("complementary", { name: "Details" })).toContainText(String(link.command_line));
  expect(viewer.selection()).toEqual([
    "--from",
    `${String(link.start_ns)}ns`,
    "--to",
    `${String(link.end_ns)}ns`,
  ]);
  const during = only(answer("report", "build", trace, ...viewer.selection()), { section: "total" });
  await expectFigure(figure("cpu_ns"), during.cpu_ns);
});

test("two builds are compared by tool", async ({ viewer }) => {
  const [base, later] = [recordMake(100), recordMake(900)];
  await viewer.open(base, "--compare", later);
  await viewer.click("tab", "Compare");
  await viewer.click("button", "Compare their processes");
  await viewer.type("Time range", "10ms 20ms");
  await expect(viewer.page.locator(".caveat")).toContainText("compared whole");
  await viewer.type("Filter", "section = tool");
  const link = only(answer("report", "build", base, "--compare", later), { section: "tool", name: "link" });
  expect(Number(link.cpu_change_ns) / 800e6).toBeCloseTo(1, 1);
  for (const column of ["change_ns", "cpu_change_ns", "base_ns", "test_ns"])
    await expectFigure(cell(viewer.row("link"), column), link[column]);
});

test("an idle tee is not the longest step of a build, and a compiler's file is named, also in a comparison", async ({
  viewer,
}) => {
  written("unit.c", "int unit(void) { return 1; }\n");
  const script = 'cd "$0" && (gcc -c unit.c; ./link cpu 100) | tee log';
  compiled("link");
  const [base = "", later = ""] = ["base.twl", "test.twl"].map(scratch);
  for (const trace of [base, later])
    run("record", "-o", trace, "--preset", "overview", "--", "sh", "-c", script, scratch("."));
  await viewer.open(base, "--compare", later);
  await viewer.click("tab", "Build");
  await viewer.click("tab", "Longest steps");
  await expect(cell(viewer.rows().first(), "name")).toHaveText("link");
  await expect(cell(viewer.row("cc1"), "target")).toHaveText("unit.c");
  await viewer.click("tab", "Base against test");
  await viewer.type("Filter", "section = command");
  await expect(cell(viewer.row("cc1"), "target")).toHaveText("unit.c");
});

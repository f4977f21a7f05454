// The first four investigations, on real traces from Windows.

import { expect } from "@playwright/test";
import { answer, cell, corpus, expectFigure, only, test } from "./viewer";

test("high CPU is narrowed to a process and a range, then grouped and folded", async ({ page, viewer }) => {
  const trace = corpus("etl/microsoft-perfview/net.4.5.2.x64.etl.zip");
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
  const main = "Test.x64!Test.Program.Main(class System.String[])";
  await expectFigure(
    cell(viewer.row(main), "exc_count"),
    only(stacks(...group, "--fold", "^mscorlib"), { name: main }).exc_count,
  );
});

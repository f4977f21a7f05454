// The page for a set of traces.

import { expect } from "@playwright/test";
import { RUNS, importedSet, setOf } from "./sets";
import { answer, cell, expectFigure, expectFigures, only, test } from "./viewer";

test("a set shows a change beyond the noise, its trend, and the odd trace", async ({ page, viewer }) => {
  const set = importedSet();
  const grid = (name: string) => page.getByRole("grid", { name, exact: true });
  await viewer.open(set);
  await expectFigure(page.locator("[data-figure=Traces] dd"), 3 * RUNS);

  await viewer.click("tab", "Changes");
  const changed = answer("fleet", "diff", set, "--base", "build = 41", "--test", "build = 42");
  expect(changed.map(({ name }) => name)).toEqual(["ROOT", "inflate"]);
  const inflate = viewer.row("inflate", grid("Changes"));
  await expectFigures(inflate, changed[1] ?? {}, "base", "test", "change", "change_percent", "noise");
  await expect(cell(inflate, "significant")).toHaveText("Costs more");
  await expect(cell(viewer.row("parse", grid("Changes")), "significant")).toHaveText("Within noise");
  await expect(page.getByLabel("Totals")).toHaveText(/^1 of 4 functions changed/);
  await viewer.select("Test", 'build is "40"');
  await expect(page.getByLabel("Totals")).toHaveText(/^None of 4 functions changed/);

  await viewer.choose(inflate, /^Show its trend/);
  const expectTrend = async (...more: string[]) => {
    const builds = answer("fleet", "trend", set, "--focus", "inflate", ...more);
    await expect(cell(viewer.rows(grid("Trend")), "build")).toHaveText(["40", "41", "42"]);
    for (const build of builds)
      await expectFigures(
        viewer.row(String(build.build), grid("Trend")),
        build,
        "traces",
        "inc",
        "spread",
        "inc_percent",
      );
  };
  await expectTrend();
  await viewer.type("Filter", "host = lab1");
  await expectTrend("--where", "host = lab1");
  await viewer.click("button", "Remove host = lab1");

  await viewer.click("tab", "Outliers (1)");
  const odd = only(answer("fleet", "outliers", set), { name: "log" });
  await expect(cell(viewer.rows(grid("Outliers")), "trace")).toHaveText([String(odd.trace)]);
  await expectFigures(viewer.row("log"), odd, "cost", "usual");
  await viewer.row("log").dblclick();
  await expectFigure(cell(viewer.row("log", grid("Functions")), "exc"), odd.cost);
});

test("a set's stacks say which traces bore a cost, and keep to those that are ticked", async ({
  page,
  viewer,
}) => {
  const set = importedSet();
  const expectStacks = async (...more: string[]) => {
    await viewer.click("tab", "Stacks");
    const names = answer("stacks", set, ...more);
    await expectFigure(viewer.total("Total"), only(names, { name: "ROOT" }).inc);
    const log = only(names, { name: "log" });
    await expectFigures(viewer.row("log"), log, "exc", "exc_percent");
    await expect(cell(viewer.row("log"), "which").getByRole("img")).toHaveAttribute(
      "aria-label",
      String(log.which),
    );
  };
  await viewer.open(set);
  await expectStacks();
  await viewer.click("tab", "Traces");
  for (const name of ["2", "11"]) await page.getByRole("checkbox", { name, exact: true }).check();
  await expectStacks("--where", "scenario ~ ^(2|11)$");

  await viewer.click("tab", "SQL");
  const query = "select host, sum(weight) as cost from costs where stack_has(stack, 'inflate') group by 1";
  await page.getByRole("textbox", { name: "SQL query" }).fill(query);
  await viewer.click("button", "Run");
  await expectFigures(viewer.row("lab1"), only(answer("sql", query, set), { host: "lab1" }), "cost");
});

test("a caller whose cost lies in a shared helper is among the outliers and the changes", async ({
  viewer,
}) => {
  const stacks = (spiky: number) => (index: number) =>
    `main;spiky;helper ${spiky + index}\nmain;steady;helper ${100_000 + 900 * ((index * 3) % RUNS)}\n`;
  const runs = (spiky: number) => Array.from({ length: RUNS }, (_, index) => stacks(spiky)(index));
  await viewer.open(
    setOf({ 1: runs(1000).with(3, stacks(10_000)(3)), 2: runs(1000), 3: runs(1000), 4: runs(2500) }),
  );
  await viewer.click("tab", /^Outliers/);
  const outliers = viewer.page.getByRole("grid", { name: "Outliers" });
  await expect(cell(viewer.row("spiky", outliers), "trace")).toHaveText(/build=1.3\.txt$/);
  await viewer.click("tab", "Changes");
  await expect(cell(viewer.row("spiky"), "significant")).toHaveText("Costs more");
});

test("a large change in too few runs is not called noise", async ({ viewer }) => {
  const runs = (cost: number) =>
    [0, 2000].map((noise) => `main;parse ${cost + noise}\nmain;draw ${50_000 - noise}\n`);
  await viewer.open(setOf({ 1: runs(50_000), 2: runs(60_000) }));
  await viewer.click("tab", "Changes");
  await expect(cell(viewer.row("parse"), "significant")).toHaveText("Needs more runs");
});

test("any filter narrows a set's list, a refused one leaves it, and other pages say what they cover", async ({
  page,
  viewer,
}) => {
  await viewer.open(importedSet());
  const traces = page.getByRole("grid", { name: "Traces" });
  let count = 3 * RUNS;
  for (const [filter, left] of [
    ["host = lab1", 12],
    ["build >= 41", 8],
    ["not 3.txt", 6],
    ["trace ~ [15]\\.txt", 4],
  ] as const) {
    await viewer.type("Filter", filter);
    await expect(traces).toHaveAttribute("aria-rowcount", String((count = left) + 1));
    await expectFigure(page.locator("[data-figure=Traces] dd"), count);
  }
  await viewer.click("tab", "Tables");
  await expect(page.locator(".caveat")).toContainText("whole set");
  await viewer.click("tab", "Traces");
  await viewer.type("Filter", "weight > 30000");
  await expect(page.getByRole("status")).toContainText("not by weight");
  await viewer.type("Filter", "host ~ (");
  await expect(page.getByRole("alert").first()).toContainText("from before");
  await expect(viewer.rows(traces)).toHaveCount(count);
});

test("a tick replaces the outlier whose stacks were opened", async ({ page, viewer }) => {
  const set = importedSet();
  await viewer.open(set);
  await viewer.click("tab", /^Outliers/);
  await viewer.row("log").dblclick();
  await viewer.click("tab", "Traces");
  await page.getByRole("checkbox", { name: "11", exact: true }).check();
  await viewer.click("tab", "Stacks");
  await expectFigure(
    viewer.total("Total"),
    only(answer("stacks", set, "--where", "scenario = 11"), { name: "ROOT" }).inc,
  );
});

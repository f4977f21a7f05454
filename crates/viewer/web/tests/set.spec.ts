// The page for a set of traces.

import { expect } from "@playwright/test";
import { RUNS, importedSet } from "./sets";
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
  await viewer.select("Test", 'build = "40"');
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

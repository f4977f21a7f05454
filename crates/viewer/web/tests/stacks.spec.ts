// What the stack window's choices mean, for one trace and for both sides of a comparison.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { expectTableOf } from "./tables";
import { answer, cell, corpus, expectFigure, only, run, scratch, test, written } from "./viewer";

const SOURCE = readFileSync(join(import.meta.dirname, "workload.c"), "utf8");
const STACKS =
  "app!main;app!Parse;lib!scan 30\napp!main;app!parse;lib!scan 10\napp!main;app!parse;app!log 2\n";

/** Records the workload as `app`, built in a folder of this name. */
function recordedIn(folder: string, ms: number): string {
  const [program, trace] = [scratch(`${folder}/app`), scratch(`${folder}.twl`)];
  execFileSync("gcc", ["-g", "-pthread", written(`${folder}/app.c`, SOURCE), "-o", program]);
  run("record", "-o", trace, "--", program, "cpu", String(ms));
  return trace;
}

test("an action on a row leaves the name that differs only in letter case", async ({ viewer }) => {
  await viewer.open(written("a.txt", STACKS));
  await viewer.click("tab", "Stacks");
  await viewer.choose(viewer.row("app!parse"), "Show in the flame graph");
  await expect(viewer.page.getByText("Matches hold").locator("b")).toHaveText("12");
  await viewer.click("tab", "By name");
  await viewer.choose(viewer.row("app!parse"), "Exclude");
  await expectFigure(viewer.total("Total"), 30);
});

test("two drills, and patterns after them, have a command", async ({ page, viewer }) => {
  await viewer.open(written("a.txt", STACKS));
  await viewer.click("tab", "Stacks");
  await viewer.choose(viewer.row("app!parse"), "Drill into");
  await viewer.type("Group", "lib!->library");
  await viewer.choose(viewer.row("library"), "Drill into its own cost");
  await viewer.type("Group", "");
  await viewer.type("Fold", "scan");
  await expectFigure(cell(viewer.row("app!parse"), "exc"), 10);
  await expectTableOf(await viewer.command(), page.locator(".grid"));
});

test("a refusal leaves the last flame graph, callers and results", async ({ page, viewer }) => {
  await viewer.open(written("a.txt", STACKS));
  await viewer.click("tab", "Stacks");
  for (const [tab, kept] of [
    ["Flame graph", page.getByRole("img", { name: "Flame graph" })],
    ["Caller and callee", viewer.row("app!main")],
  ] as const) {
    await viewer.click("tab", tab);
    await viewer.type("Fold", "@(");
    await expect(page.getByRole("alert")).toContainText("In the pattern");
    await expect(kept).toBeVisible();
    await viewer.type("Fold", "");
  }
  await viewer.query("select 'kept'");
  await viewer.query("select nothing_here");
  await expect(page.getByRole("alert")).toContainText("nothing_here");
  await expect(viewer.row("kept")).toBeVisible();
});

test("Just my app groups both sides of a comparison alike", async ({ viewer }) => {
  const [base, later] = [recordedIn("v1", 50), recordedIn("v2", 200)];
  await viewer.open(base, "--compare", later);
  await viewer.click("tab", "Compare");
  await viewer.click("button", "Presets");
  await viewer.click("menuitem", "Just my app");
  const name = "app!checksum";
  for (const [trace, column] of [
    [base, "base_inc"],
    [later, "test_inc"],
  ] as const)
    await expectFigure(cell(viewer.row(name), column), only(answer("stacks", trace), { name }).inc);
});

test("a process that was chosen in one trace is found by name in the other", async ({ viewer }) => {
  const [base, later] = [recordedIn("v1", 50), recordedIn("v2", 200)];
  await viewer.open(base, "--compare", later);
  await viewer.click("tab", "Stacks");
  await viewer.click("button", "All processes");
  await viewer.click("menuitem", /^app \(/);
  await viewer.click("tab", "Compare");
  await expect(viewer.page.getByRole("alert")).toHaveCount(0);
  await expectFigure(
    viewer.total("Change"),
    only(answer("diff", base, later, "--process", "app"), { name: "ROOT" }).inc,
  );
});

test("a choice of process goes along to the other trace", async ({ page, viewer }) => {
  await viewer.open(recordedIn("v1", 50), "--compare", recordedIn("v2", 50));
  await viewer.click("button", "All processes");
  await viewer.click("menuitem", /^app \(/);
  await viewer.click("tab", "Test");
  await expect(page.locator(".process-picker")).toHaveText("app");
  await viewer.click("tab", "Base");
  await expect(page.locator(".process-picker")).toHaveText(/^app \(\d+\)$/);
});

test("a comparison follows a thread's name, and refuses a pid that only one side has", async ({
  page,
  viewer,
}) => {
  const runOf = (pid: number, cost: number) =>
    written(`${pid}.txt`, `Process64 app (${pid}) Args: ;Thread (${pid}) (ui);draw ${cost}\nother 5\n`);
  await viewer.open(runOf(71, 10), "--compare", runOf(82, 30));
  await viewer.click("tab", "Compare");
  await viewer.type("Include", "(ui)");
  await expectFigure(viewer.total("Change"), 20);
  await viewer.type("Include", "app (71)");
  await expect(page.getByRole("alert").first()).toContainText("by its number");
  await viewer.click("tab", "Side by side");
  await expect(page.getByRole("alert").last()).toContainText("by its number");
});

test("a pattern of one address is not in the box at another", async ({ page, viewer }) => {
  await viewer.open(written("a.txt", STACKS));
  const plain = page.url();
  await viewer.click("tab", "Stacks");
  const box = page.getByRole("textbox", { name: "Include" });
  await box.fill("scan");
  await box.press("Enter");
  await page.goto(plain);
  await viewer.click("tab", "Stacks");
  await expect(box).toHaveValue("");
});

test("notes that a stopped program could not take are said to be unsaved", async ({ page, viewer }) => {
  await viewer.open(written("a.txt", STACKS));
  await viewer.settled();
  await page.keyboard.press("n");
  await page.route("**/api/notes", (route) => route.abort());
  await page.getByRole("textbox", { name: "Notes" }).fill("lost");
  await expect(page.getByRole("dialog")).toContainText("not saved");
  await page.unroute("**/api/notes");
  await page.getByRole("textbox", { name: "Notes" }).fill("kept");
  await expect(page.getByRole("dialog")).not.toContainText("not saved");
});

test("a drill is empty in a time without its function", async ({ page, viewer }) => {
  const trace = recordedIn("v1", 100);
  const [first = {}] = answer("report", "samples", trace, "--where", "stack contains write_output");
  await viewer.open(trace);
  await viewer.click("tab", "Stacks");
  await viewer.choose(viewer.row("app!write_output"), "Drill into");
  await viewer.type("Time range", `0 ${Number(first.time_ns) / 2}ns`);
  await expect(page.getByRole("alert")).toHaveCount(0);
  await expectFigure(viewer.total("Total"), 0);
});

test("an action on a thread holds in another range, where its name has another CPU time", async ({
  viewer,
}) => {
  const trace = recordedIn("v1", 100);
  const [{ time_ns } = {}] = answer("report", "samples", trace, "--where", "stack contains write_output");
  const early = only(answer("stacks", trace, "--to", `${String(time_ns)}ns`), { name: "ROOT" }).inc;
  await viewer.open(trace);
  await viewer.click("tab", "Stacks");
  await viewer.type("Find", "^Thread");
  for (const [action, total] of [
    ["Drill into", early],
    ["Exclude", 0],
  ] as const) {
    await viewer.type("Time range", "");
    await viewer.choose(viewer.rows().first(), action);
    await viewer.type("Time range", `0 ${String(time_ns)}ns`);
    await expectFigure(viewer.total("Total"), total);
  }
});

test("source that has changed since the recording has a warning", async ({ page, viewer }) => {
  const trace = recordedIn("v1", 50);
  await viewer.open(trace);
  await viewer.click("tab", "Stacks");
  await viewer.choose(viewer.row("app!checksum"), "Show source");
  await expect(page.getByRole("row", { selected: true })).toContainText("round < 200000");
  await expect(page.locator(".caveat")).toHaveCount(0);
  written("v1/app.c", `\n\n\n${SOURCE}`);
  await viewer.reload();
  await expect(page.locator(".caveat")).toContainText("lines may have moved");
});

test("source is not offered for a name that has none", async ({ page, viewer }) => {
  await viewer.open(recordedIn("v1", 50));
  await viewer.click("tab", "Stacks");
  await viewer.type("Find", "^Thread");
  await viewer.rows().first().click({ button: "right" });
  await expect(page.getByRole("menuitem", { name: /^Show (in the flame graph|source)$/ })).toHaveText([
    "Show in the flame graph",
  ]);
});

test("a comparison's flame graph keeps its colours when a name is selected", async ({ page, viewer }) => {
  await viewer.open(
    written("a.txt", "grew 10\nshrank 90\n"),
    "--compare",
    written("b.txt", "grew 50\nshrank 50\n"),
  );
  await viewer.click("tab", "Compare");
  await viewer.choose(viewer.row("grew"), "Show in the flame graph");
  const colours = () =>
    page.locator(".flame canvas").evaluate((canvas: HTMLCanvasElement) =>
      [0.4, 0.9].map((share) => {
        const [red = 0, green = 0, blue = 0] =
          canvas.getContext("2d")?.getImageData(share * canvas.width, 28, 1, 1).data ?? [];
        return red > Math.max(green, blue) + 30 ? "red" : blue > green && green > red + 20 ? "blue" : "other";
      }),
    );
  await expect.poll(colours).toEqual(["red", "blue"]);
});

test("a heap's priorities are in their box after a reload", async ({ page, viewer }) => {
  await viewer.open(corpus("gcdump/microsoft-perfview/test1.gcdump"));
  await viewer.click("tab", "Heap");
  await viewer.type("Priority", "Scope->-10");
  await viewer.reload();
  await expect(page.getByRole("textbox", { name: "Priority" })).toHaveValue("Scope->-10");
});

test("a flame chart nests a thread's spans, and a key selects the time of one", async ({ page, viewer }) => {
  const span = (name: string, ts: number, dur: number) => ({ name, ph: "X", pid: 1, tid: 1, ts, dur });
  const spans = written(
    "spans.json",
    JSON.stringify([span("request", 0, 90_000), span("query", 20_000, 30_000)]),
  );
  await viewer.open(recordedIn("v1", 50), spans);
  await viewer.click("tab", "Stacks");
  await viewer.click("tab", "Flame chart");
  await viewer.select("Thread", "1");
  const chart = page.getByRole("img", { name: /^Flame chart/ });
  for (const name of ["request", "query"]) {
    await chart.press("ArrowDown");
    await expect(chart).toHaveAccessibleName(`Flame chart, at ${name}`);
  }
  await chart.press("Enter");
  const [from = 0, to = 0] = viewer.layout().selection ?? [];
  expect(to - from).toBe(30e6);
});

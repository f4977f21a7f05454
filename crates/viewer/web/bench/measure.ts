// Times the viewer on the trace in TRACEWELL_TRACE, and writes the figures to TRACEWELL_FIGURES.
// bench/viewer.py runs it.

import { readFileSync, writeFileSync } from "node:fs";
import type { Browser, Page } from "@playwright/test";
import { type Viewer, need, test } from "../tests/viewer";

const ROUNDS = 20;

/** Milliseconds from the action's last input to the frame that shows its last answer. */
async function timed(page: Page, action: () => Promise<unknown>): Promise<number> {
  const watch = await page.evaluateHandle(() => ({
    elapsed: new Promise<number>((resolve) => {
      const controller = new AbortController();
      let [input, drawn, wasBusy] = [0, 0, false];
      for (const name of ["wheel", "pointerup", "keydown"]) {
        addEventListener(name, (event) => (input = event.timeStamp), {
          capture: true,
          signal: controller.signal,
        });
      }
      const activity = document.querySelector(".activity") ?? document.body;
      const observer = new MutationObserver(() => (wasBusy = true));
      observer.observe(activity, { attributes: true });
      const onFrame = () => {
        const isIdle = activity.hasAttribute("hidden");
        if (isIdle && wasBusy) drawn = performance.now();
        wasBusy = !isIdle;
        // An answer may lead to another question.
        if (drawn && isIdle && performance.now() - drawn > 100) {
          controller.abort();
          observer.disconnect();
          resolve(drawn - input);
        } else requestAnimationFrame(onFrame);
      };
      onFrame();
    }),
  }));
  await action();
  return watch.evaluate(({ elapsed }) => elapsed);
}

/** A line of /proc's status, such as `VmHWM`, for the largest renderer, which is the tab's. */
async function tabMegabytes(browser: Browser, line: string): Promise<number> {
  const session = await browser.newBrowserCDPSession();
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  await session.detach();
  const peakOf = (pid: number) =>
    Number(new RegExp(`${line}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]);
  return (
    (Math.max(...processInfo.filter(({ type }) => type === "renderer").map(({ id }) => peakOf(id))) * 1024) /
    1e6
  );
}

class Stopwatch {
  private readonly times: Record<string, number[]> = {};

  private tabPeak = 0;
  private tabOwnPeak = 0;

  constructor(
    private readonly viewer: Viewer,
    private readonly browser: Browser,
  ) {}

  readonly time = async (name: string, action: () => Promise<unknown>) => {
    (this.times[name] ??= []).push(await timed(this.viewer.page, action));
    // Chromium resets its peak now and then.
    this.tabPeak = Math.max(this.tabPeak, await tabMegabytes(this.browser, "VmHWM"));
    this.tabOwnPeak = Math.max(this.tabOwnPeak, await tabMegabytes(this.browser, "RssAnon"));
  };

  /** From starting the program until the overview shows an element for each selector. */
  async timeOpening(...selectors: string[]): Promise<void> {
    for (let round = 0; round < 5; round++) {
      this.viewer.close();
      await this.viewer.page.goto("about:blank");
      const start = performance.now();
      await this.viewer.open(need("TRACEWELL_TRACE"));
      await this.viewer.page.waitForFunction(
        (all) => all.every((each) => document.querySelector(each)),
        selectors,
      );
      (this.times["first screen"] ??= []).push(performance.now() - start);
    }
    await this.viewer.settled();
  }

  save(rows: number): void {
    const figures = { rows, times: this.times, tab_mb: this.tabPeak, tab_own_mb: this.tabOwnPeak };
    writeFileSync(need("TRACEWELL_FIGURES"), JSON.stringify(figures));
  }
}

const rowCount = async (page: Page) => Number(await page.getByRole("grid").getAttribute("aria-rowcount")) - 1;

test.describe.configure({ timeout: 600_000 });

test("samples", async ({ browser, page, viewer }) => {
  const stopwatch = new Stopwatch(viewer, browser);
  const { time } = stopwatch;
  await stopwatch.timeOpening(".chart canvas", "table");

  const panel = await viewer.showView("CPU usage (sampled)");
  const graph = panel.locator(".surface");
  const box = (await graph.boundingBox()) ?? { x: 0, y: 0, width: 0 };
  const moveTo = (share: number) => page.mouse.move(box.x + share * box.width, box.y + 50);
  for (let round = 0; round < ROUNDS; round++) {
    await moveTo(0.1 + (0.8 * round) / ROUNDS);
    await time("zoom", () => page.mouse.wheel(0, round < ROUNDS / 2 ? -100 - round : 90));
  }
  await time("zoom", () => page.keyboard.press("0"));

  for (let round = 0; round < ROUNDS; round++) {
    await moveTo(0.01 + round / 100);
    await page.mouse.down();
    await moveTo(0.99 - round / 30);
    await time("select", () => page.mouse.up());
  }
  await page.keyboard.press("Escape");
  await viewer.settled();

  for (let round = 0; round < ROUNDS; round++) {
    await viewer.rows(panel).nth(round).click();
    await viewer.settled();
    await time("expand", () => page.keyboard.press("ArrowRight"));
  }

  await viewer.click("button", "Remove Stack");
  let grouped = "Process";
  for (let round = 0; round < ROUNDS; round++) {
    const next = ["TID", "CPU", "Module", "Function", "Process"][round % 5] ?? "";
    await viewer.click("button", "Group by another column");
    await viewer.click("menuitem", next === "TID" ? "Thread" : next);
    await time("regroup", () => page.getByRole("button", { name: `Remove ${grouped}` }).click());
    grouped = next;
  }

  await time("stack window: open", () => page.getByRole("tab", { name: "Stacks" }).click());
  for (let round = 0; round < ROUNDS; round++) {
    await time("stack window: regroup", () =>
      viewer.type("Group", `{%}!${round % 2 ? "=>" : "->"}m${round} $1`),
    );
  }
  await viewer.type("Group", "");
  await viewer.click("tab", "Flame graph");
  await viewer.click("tab", "Call tree");
  for (let round = 0; round < ROUNDS; round++) {
    // The hottest path is open, and fills the window.
    await page.getByRole("grid").press("End");
    await viewer.settled();
    await time("stack window: expand", () => page.getByRole("button", { name: "Expand" }).last().click());
  }

  await viewer.click("tab", "Events");
  await time("last event", () => page.getByRole("grid").press("End"));
  stopwatch.save(await rowCount(page));
});

test("night", async ({ browser, page, viewer }) => {
  const stopwatch = new Stopwatch(viewer, browser);
  const { time } = stopwatch;
  await stopwatch.timeOpening(".chart canvas", "table");
  await time("build: open", () => page.getByRole("tab", { name: "Build" }).click());

  // Each turn shows six tenths as much, so these go from eight hours to a second, and back.
  await page.locator(".process-tree .surface").hover();
  for (const turn of [-200, 200]) {
    for (let round = 0; round < ROUNDS; round++) await time("zoom", () => page.mouse.wheel(0, turn));
  }
  for (const name of ["Cost per tool", "Cost per command", "Longest steps"])
    await time("build: another table", () => page.getByRole("tab", { name }).click());
  for (let round = 0; round < ROUNDS; round++) {
    await page.keyboard.press("0");
    await page.getByRole("grid").press("ArrowDown");
    await viewer.settled();
    await time("zoom from the night to a step", () => page.keyboard.press("Enter"));
  }
  const processes = await rowCount(page);
  for (let round = 0; round < ROUNDS; round++) {
    await page.keyboard.press("0");
    await viewer.settled();
    const from = 0.05 + round / 30;
    await time("select", () => viewer.dragAcross(page.locator(".process-tree .surface"), from, from + 0.2));
  }
  stopwatch.save(processes);
});

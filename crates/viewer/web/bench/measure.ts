// Times the viewer on the trace in TRACEWELL_TRACE, and writes the figures to TRACEWELL_FIGURES.
// bench/viewer.py runs it.

import { readFileSync, writeFileSync } from "node:fs";
import type { Browser, Page } from "@playwright/test";
import { need, test } from "../tests/viewer";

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

/** The peak resident memory of the largest renderer, which is the tab's. */
async function tabMegabytes(browser: Browser): Promise<number> {
  const { processInfo } = await (await browser.newBrowserCDPSession()).send("SystemInfo.getProcessInfo");
  const peakOf = (pid: number) =>
    Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]);
  return (
    (Math.max(...processInfo.filter(({ type }) => type === "renderer").map(({ id }) => peakOf(id))) * 1024) /
    1e6
  );
}

test("the viewer on a large trace", async ({ browser, page, viewer }) => {
  test.setTimeout(600_000);
  const times: Record<string, number[]> = {};
  const note = (name: string, ms: number) => (times[name] ??= []).push(ms);
  const time = async (name: string, action: () => Promise<unknown>) => note(name, await timed(page, action));

  for (let round = 0; round < 5; round++) {
    viewer.close();
    await page.goto("about:blank");
    const start = performance.now();
    await viewer.open(need("TRACEWELL_TRACE"));
    await page.waitForFunction(
      () => document.querySelector(".chart canvas") && document.querySelector("table"),
    );
    note("first screen", performance.now() - start);
  }
  await viewer.settled();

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
    await viewer.click("menuitem", next);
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
    await time("stack window: expand", () => page.getByRole("button", { name: "Expand" }).first().click());
  }

  await viewer.click("tab", "Events");
  await time("last event", () => page.getByRole("grid").press("End"));
  const rows = Number(await page.getByRole("grid").getAttribute("aria-rowcount")) - 1;
  writeFileSync(
    need("TRACEWELL_FIGURES"),
    JSON.stringify({ rows, times, tab_mb: await tabMegabytes(browser) }),
  );
});

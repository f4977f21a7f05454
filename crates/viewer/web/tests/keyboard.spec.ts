// Every page, with the keyboard alone, at 1280 by 720. Recording needs root.

import { type Locator, type Page, expect } from "@playwright/test";
import { importedSet } from "./sets";
import { type Viewer, cell, compiled, corpus, expectFigure, run, scratch, test, written } from "./viewer";

const CONTROLS = "button, input, select, summary, [role=button], [role=grid], [role=textbox], [tabindex='0']";
const MOST_STOPS = 300;

test.beforeEach(({ page }) => page.setViewportSize({ width: 1280, height: 720 }));

/** Presses Tab until it has been at every control, each of which must then be on screen and under nothing else. */
async function expectAllReached(page: Page, name: string): Promise<void> {
  const tour = await page.evaluateHandle((selector) => {
    const all = [...document.querySelectorAll<HTMLElement>(selector)].filter(
      // A row's own controls have keys in their table.
      (control) => control.checkVisibility() && !control.matches(":disabled, .rows *"),
    );
    const tour = { left: new Set(all.slice(1)), hidden: [] as Element[], controller: new AbortController() };
    const note = ({ target }: Event) => {
      if (!(target instanceof HTMLElement) || !tour.left.delete(target)) return;
      const { left, top, width, height } = target.getBoundingClientRect();
      const found = document.elementFromPoint(left + Math.min(width / 2, 20), top + Math.min(height / 2, 40));
      if (!target.parentElement?.contains(found)) tour.hidden.push(target);
    };
    all[0]?.focus();
    addEventListener("keyup", note, tour.controller);
    return tour;
  }, CONTROLS);
  for (
    let presses = 0, left = 1;
    left > 0 && presses < MOST_STOPS;
    left = await tour.evaluate(({ left }) => left.size)
  )
    for (const end = presses + left; presses < end; presses++) await page.keyboard.press("Tab");
  const faults = await tour.evaluate(({ left, hidden, controller }) => {
    controller.abort();
    const names = (controls: Iterable<Element>) =>
      [...controls].map((control) => control.ariaLabel ?? control.textContent);
    const { scrollWidth, scrollHeight } = document.documentElement;
    return {
      unreached: names(left),
      hidden: names(hidden),
      overflows: scrollWidth > innerWidth || scrollHeight > innerHeight,
    };
  });
  expect.soft(faults, name).toEqual({ unreached: [], hidden: [], overflows: false });
}

/** Goes to each page by its number. */
async function tourPages(viewer: Viewer, wanted: string[]): Promise<void> {
  const { page } = viewer;
  const tabs = page.getByRole("tablist", { name: "Pages" }).getByRole("tab");
  await tabs.first().waitFor();
  const titles = await tabs.allTextContents();
  for (const title of wanted) {
    await tabs.first().press(String(titles.indexOf(title) + 1));
    await expect(tabs.getByText(title, { exact: true })).toHaveAttribute("aria-selected", "true");
    await viewer.settled();

    await expectAllReached(page, title);
    for (const box of await page.getByRole("textbox", { name: "Time range" }).all())
      expect(await box.evaluate((own) => own.scrollWidth - own.clientWidth)).toBe(0);
  }
}

test("Tab reaches every control of a recording's pages", async ({ viewer }) => {
  const trace = scratch("lock.twl");
  run("record", "-o", trace, "--preset", "waits", "--", "sh", "-c", '"$0" lock; true', compiled("workload"));
  await viewer.open(trace, "--compare", trace);
  await tourPages(viewer, [
    "Overview",
    "Timeline",
    "Stacks",
    "Wait chain",
    "Locks",
    "Events",
    "SQL",
    "Build",
    "Compare",
  ]);
});

test("Tab reaches every control of a heap's page and a set's", async ({ viewer }) => {
  await viewer.open(corpus("gcdump/microsoft-perfview/test1.gcdump"));
  await tourPages(viewer, ["Heap"]);
  await viewer.open(importedSet());
  await tourPages(viewer, ["Traces"]);
});

test("keys alone sort, filter, drill and write notes", async ({ page, viewer }) => {
  const press = async (...keys: string[]) => {
    for (const key of keys) {
      await page.keyboard.press(key);
      await viewer.settled();
    }
  };
  const moveTo = async (control: Locator, key = "Tab") => {
    await control.waitFor();
    for (let presses = 0; !(await control.evaluate((own) => own === document.activeElement)); presses++) {
      expect(presses).toBeLessThan(MOST_STOPS);
      await page.keyboard.press(key);
    }
  };
  const choose = async (name: string) => {
    await press("m");
    await moveTo(page.getByRole("menuitem", { name, exact: true }), "ArrowDown");
    await press("Enter");
  };
  await viewer.open(written("a.txt", "main;draw 5\nmain;parse;scan 30\nmain;parse 10\n"));
  await page.getByRole("tab", { name: "Stacks" }).waitFor();
  await press("3");
  await moveTo(page.getByRole("button", { name: "Name", exact: true }));
  await press("Enter");
  await expect(cell(viewer.rows(), "name").last()).toHaveText("scan");
  await moveTo(page.getByRole("grid"), "Shift+Tab");
  await press("End");
  await choose("Exclude");
  await expectFigure(viewer.total("Total"), 15);
  await press("End", "ArrowUp");
  await choose("Drill into");
  await expectFigure(viewer.total("Total"), 10);
  await press("End", "Enter");
  await expect(page.getByRole("grid", { name: "Callers" })).toBeVisible();
  await press("n", "o", "k", "Escape", "1");
  await expect(page.getByRole("region", { name: "Notes" })).toContainText("ok");
});

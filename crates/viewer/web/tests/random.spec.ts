// Random runs of what a user does. After each step, the table on screen and its export are compared with what its
// command prints. TRACEWELL_SEED and TRACEWELL_STEPS choose another or a longer run.

import { type Locator, expect } from "@playwright/test";
import { importedSet } from "./sets";
import { expectTableOf } from "./tables";
import { type Viewer, corpus, printedBy, run, scratch, test } from "./viewer";

const SEED = Number(process.env.TRACEWELL_SEED ?? 1);
const STEPS = Number(process.env.TRACEWELL_STEPS ?? 10);
const TABLE_TABS = /^(By name|Call tree|Callers|Callees|Modules|Overweight|Groups|Rows)$/;

class Walk {
  // Neighbouring seeds would otherwise begin alike.
  private state = Math.imul(SEED, 0x9e3779b1);
  /** How many steps Back can undo without leaving the viewer. */
  private depth = 0;

  constructor(
    private readonly viewer: Viewer,
    private readonly pages: string[],
  ) {}

  private below(count: number): number {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) >>> 0;
    return Math.floor((this.state / 2 ** 32) * count);
  }

  /** Says whether there was one. */
  private async clickOne(among: Locator, button: "left" | "right" = "left"): Promise<boolean> {
    const count = await among.count();
    if (count > 0) await among.nth(this.below(Math.min(count, 6))).click({ button });
    await this.viewer.settled();
    return count > 0;
  }

  private get grid(): Locator {
    return this.viewer.page.locator(".grid:has(.table-actions)").first();
  }

  private async scrollToTop(): Promise<void> {
    await this.grid.getByRole("grid").evaluate((scroller) => scroller.scrollTo(0, 0));
    await this.viewer.settled();
  }

  private async fromMenu(name: RegExp): Promise<void> {
    const { page } = this.viewer;
    if (!(await this.clickOne(page.getByRole("menuitem", { name })))) await page.keyboard.press("Escape");
  }

  private async onRow(action: RegExp): Promise<void> {
    if (await this.clickOne(this.viewer.rows(this.grid).locator(".cell:first-child"), "right"))
      await this.fromMenu(action);
  }

  private readonly actions: Record<string, () => Promise<unknown>> = {
    filter: () => this.onRow(/^(Filter|Include|Exclude|Fold|Leave)/),
    sort: () => this.clickOne(this.grid.getByRole("columnheader").getByRole("button")),
    select: async () => {
      const ruler = this.viewer.page.locator(".ruler .surface");
      if (await ruler.count())
        await this.viewer.dragAcross(ruler, 0.02 + this.below(4) / 10, 0.6 + this.below(4) / 10);
    },
    group: async () => {
      const add = this.viewer.page.getByRole("button", { name: "Group by another column" });
      await ((await this.clickOne(add))
        ? this.fromMenu(/^(Thread|PID|Process|CPU)$/)
        : this.onRow(/^Group module/));
    },
    drill: () => this.onRow(/^(Drill into|Open its stacks|Open in the stack window)/),
    open: () => this.clickOne(this.grid.getByRole("button", { name: "Expand" })),
    view: () => this.clickOne(this.viewer.page.getByRole("tab", { name: TABLE_TABS, selected: false })),
    page: () => this.viewer.click("tab", this.pages[this.below(this.pages.length)] ?? ""),
    back: async () => {
      if (this.depth-- > 0)
        await this.viewer.page.evaluate(() =>
          new Promise((resolve) => {
            addEventListener("popstate", resolve, { once: true });
            history.back();
          }).then(() => undefined),
        );
      this.depth = 0;
    },
    reload: async () => {
      const texts = () => this.viewer.rows(this.grid).allTextContents();
      const before = await texts();
      await this.viewer.reload();
      await this.scrollToTop();
      await expect.poll(texts).toEqual(before);
    },
  };

  private async compare(): Promise<void> {
    const { viewer, grid } = this;
    await viewer.settled();
    // A process's row that was chosen in one trace has no answer in a comparison.
    if (await viewer.page.getByRole("alert").filter({ hasText: "by its number" }).count()) {
      expect(viewer.layout().page).toBe("compare");
      await viewer.click("button", "Presets");
      await viewer.click("menuitem", "Clear all patterns");
    }
    const command = await viewer.command();
    expect(await viewer.exported(), command).toBe(printedBy(command, "csv"));
    await this.scrollToTop();
    await expectTableOf(command, grid);
  }

  /** Each kind of action comes once before any comes again. */
  async run(): Promise<void> {
    const { viewer } = this;
    await viewer.click("tab", this.pages[0] ?? "");
    const entries = () => viewer.page.evaluate(() => history.length);
    let left: string[] = [];
    for (let step = 0; step < STEPS; step++) {
      if (left.length === 0) left = Object.keys(this.actions);
      const [name = ""] = left.splice(this.below(left.length), 1);
      await test.step(`${step}: ${name}`, async () => {
        const before = await entries();
        await this.actions[name]?.();
        if ((await entries()) > before) this.depth++;
        await this.compare();
      });
    }
  }
}

/** Converted once, since every step runs commands on it. */
function stored(name: string): string {
  const trace = scratch(`${name}.twl`);
  run("convert", corpus(`etl/JeremyKuhne-filtrace/${name}.etl`), "--no-symbols", "-o", trace);
  return trace;
}
const SUBJECTS: [name: string, words: () => string[], pages: string[]][] = [
  ["a trace", () => [stored("etw")], ["Timeline", "Stacks"]],
  ["a trace's events", () => [stored("diskio")], ["Events", "Timeline", "Build"]],
  ["a comparison", () => [stored("etw"), "--compare", stored("diskio")], ["Compare", "Stacks"]],
  ["a set", () => [importedSet()], ["Traces", "Stacks"]],
];

for (const [name, words, pages] of SUBJECTS)
  test(`the screen, the export and the command agree on ${name}`, async ({ page, viewer }) => {
    await page.setViewportSize({ width: 1280, height: 720 });
    await viewer.open(...words(), "--no-symbols");
    await new Walk(viewer, pages).run();
  });

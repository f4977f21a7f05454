// Drives the real program and its page. It needs the binary in TRACEWELL_BIN and the corpus in TRACEWELL_CORPUS.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { type Locator, type Page, test as base, expect } from "@playwright/test";
import type { Layout } from "../src/state/layout";

export function need(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set`);
  return value;
}

export const corpus = (path: string) => join(need("TRACEWELL_CORPUS"), path);

export function run(...words: string[]): string {
  return execFileSync(need("TRACEWELL_BIN"), words, { stdio: "pipe", maxBuffer: 2 ** 30 }).toString();
}

/** What a command prints when it is pasted into a shell. */
export function printedBy(command: string, format: string): string {
  const script = `${command.replace(/^tracewell/, '"$0"')} --format "$1"`;
  const words = ["-c", script, need("TRACEWELL_BIN"), format];
  return execFileSync("sh", words, { stdio: "pipe", maxBuffer: 2 ** 30 }).toString();
}

/** An example program, which cargo builds beside the binary. */
export const example = (name: string) => join(dirname(need("TRACEWELL_BIN")), "examples", name);

export type Result = Record<string, unknown>;
/** What the command line answers. */
export const answer = (...words: string[]) => JSON.parse(run(...words, "--format", "json")) as Result[];

export const info = (trace: string) =>
  JSON.parse(run("info", trace, "--format", "json")) as { duration_ns: number; views: Result[] };

export function only(rows: Result[], wanted: Result): Result {
  const found = rows.filter((row) => Object.entries(wanted).every(([name, value]) => row[name] === value));
  expect(found).toHaveLength(1);
  return found[0] ?? {};
}

export function scratch(name: string): string {
  const folder = base.info().outputDir;
  mkdirSync(folder, { recursive: true });
  return join(folder, name);
}

export function written(name: string, text: string): string {
  mkdirSync(dirname(scratch(name)), { recursive: true });
  writeFileSync(scratch(name), text);
  return scratch(name);
}

/** Builds workload.c under the name `program`. */
export function compiled(program: string): string {
  const [source, binary] = [join(import.meta.dirname, "workload.c"), scratch(program)];
  if (!existsSync(binary)) execFileSync("gcc", ["-g", "-O0", "-pthread", source, "-o", binary]);
  return binary;
}

export function record(preset: string, words: string[], program = "workload"): string {
  const trace = scratch(`${words.slice(0, 2).join("-").replace(/\W+/g, "-").slice(0, 12)}.twl`);
  run("record", "-o", trace, "--preset", preset, "--", compiled(program), ...words);
  return trace;
}

export const cell = (row: Locator, column: string) => row.locator(`[data-column="${column}"]`);

const SCALES: Record<string, number> = {
  "": 1,
  "%": 1,
  ns: 1,
  µs: 1e3,
  ms: 1e6,
  s: 1e9,
  B: 1,
  kB: 1e3,
  MB: 1e6,
  GB: 1e9,
};

/** Expects a text to be `value`, to the last digit that it shows. */
export function expectRounded(text: string, value: unknown): void {
  const [, digits, decimals = "", unit = ""] =
    /^([-+]?\d+(?:\.(\d+))?) ?(\S*)$/.exec(text.replaceAll(",", "")) ?? [];
  const error = Math.abs(Number(digits) - Number(value) / (SCALES[unit] ?? NaN));
  expect(error, `${text} should be ${String(value)}`).toBeLessThanOrEqual(0.501 / 10 ** decimals.length);
}

/** The same for a figure on the page, which may be yet to come. */
export async function expectFigure(shown: Locator, value: unknown): Promise<void> {
  expect(typeof value).toBe("number");
  await expect(async () => expectRounded(await shown.innerText(), value)).toPass();
}

/** Expects each of a row's columns to show the command line's figure. A sum has its column's name there. */
export async function expectFigures(row: Locator, wanted: Result, ...columns: string[]): Promise<void> {
  for (const column of columns) {
    const name = column.replace(/^sum\((.*)\)$/, "$1").replace(/\((.*)\)$/, "_$1");
    await expectFigure(cell(row, column), wanted[name]);
  }
}

export class Viewer {
  private readonly servers: ChildProcess[] = [];

  constructor(readonly page: Page) {}

  async open(...words: string[]): Promise<void> {
    const server = spawn(need("TRACEWELL_BIN"), ["view", "--no-open", ...words], {
      stdio: ["ignore", "pipe", "ignore"],
      env: { ...process.env, TRACEWELL_NOTES: scratch("notes") },
    });
    this.servers.push(server);
    for await (const line of createInterface(server.stdout)) {
      await this.page.goto(/http\S+/.exec(line)?.[0] ?? line);
      return;
    }
    throw new Error(`tracewell view ${words.join(" ")} printed no address`);
  }

  close(): void {
    for (const server of this.servers) server.kill();
  }

  /** Waits until the page has asked all that it will, and has drawn the answers. */
  async settled(): Promise<void> {
    await this.page.evaluate(async () => {
      for (let quietFrames = 0; quietFrames < 2;) {
        await new Promise(requestAnimationFrame);
        quietFrames = document.querySelector(".activity[hidden]") ? quietFrames + 1 : 0;
      }
    });
  }

  async click(role: "tab" | "button" | "menuitem", name: string | RegExp): Promise<void> {
    await this.page.getByRole(role, { name, exact: true }).first().click();
    await this.settled();
  }

  async select(box: string, value: string): Promise<void> {
    await this.page.getByRole("combobox", { name: box, exact: true }).selectOption(value);
    await this.settled();
  }

  async type(box: string, text: string): Promise<void> {
    const input = this.page.getByRole("textbox", { name: box, exact: true }).first();
    await input.fill(text);
    await input.press("Enter");
    await input.blur();
    await this.settled();
  }

  async showView(title: string): Promise<Locator> {
    await this.page
      .getByRole("navigation", { name: "Views" })
      .getByRole("button")
      .getByText(title, { exact: true })
      .click();
    await this.settled();
    return this.page.getByRole("region", { name: title, exact: true });
  }

  rows(within: Locator | Page = this.page): Locator {
    return within.locator(".rows").getByRole("row");
  }

  /** The first row with a cell that holds exactly `name`. */
  row(name: string, within: Locator | Page = this.page): Locator {
    return this.rows(within)
      .filter({ has: this.page.getByRole("gridcell").getByText(name, { exact: true }) })
      .first();
  }

  async expand(row: Locator): Promise<void> {
    await row.getByRole("button", { name: "Expand" }).click();
    await this.settled();
  }

  async choose(row: Locator, action: string | RegExp): Promise<void> {
    await row.getByRole("gridcell").first().click({ button: "right" });
    await this.click("menuitem", action);
  }

  total(name: string, within: Locator | Page = this.page): Locator {
    return within.getByLabel("Totals").locator("span", { hasText: name }).locator("b").first();
  }

  /** Drags across an element, between two shares of its width. */
  async dragAcross(element: Locator, from: number, to: number): Promise<void> {
    const { x, y, width, height } = (await element.boundingBox()) ?? { x: 0, y: 0, width: 0, height: 0 };
    await this.page.mouse.move(x + from * width, y + height / 2);
    await this.page.mouse.down();
    await this.page.mouse.move(x + to * width, y + height / 2);
    await this.page.mouse.up();
    await this.settled();
  }

  async reload(): Promise<void> {
    await this.page.reload();
    await this.page.getByRole("tablist", { name: "Pages" }).waitFor();
    await this.settled();
  }

  /** What the first table's Export gives. It is caught in the page, as not every browser tells of a download. */
  async exported(): Promise<string> {
    await this.page.evaluate(() => {
      delete document.body.dataset.exported;
      URL.createObjectURL = (file) => {
        void (file as Blob).text().then((text) => (document.body.dataset.exported = text));
        return "";
      };
      HTMLAnchorElement.prototype.click = () => undefined;
    });
    await this.click("button", "Export as CSV");
    return (await this.page.locator("body[data-exported]").getAttribute("data-exported")) ?? "";
  }

  /** The command that the first table shows. */
  async command(): Promise<string> {
    await this.click("button", "Show the command");
    const text = (await this.page.getByRole("menuitem").locator(".clipped").textContent()) ?? "";
    await this.page.keyboard.press("Escape");
    return text;
  }

  async query(sql: string): Promise<void> {
    await this.click("tab", "SQL");
    await this.page.getByRole("textbox", { name: "SQL query" }).fill(sql);
    await this.click("button", "Run");
  }

  layout(): Partial<Layout> {
    return JSON.parse(decodeURIComponent(new URL(this.page.url()).hash.slice(1))) as Partial<Layout>;
  }

  /** The selection in the URL, as options for the command line. */
  selection(): string[] {
    const [from, to] = this.layout().selection ?? [];
    return ["--from", `${from}ns`, "--to", `${to}ns`];
  }
}

/** Any script error, breach of the content policy or dialog fails the test. */
export const test = base.extend<{ viewer: Viewer }>({
  viewer: async ({ page }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on(
      "console",
      (message) => message.text().includes("Content Security Policy") && faults.push(message.text()),
    );
    page.on("dialog", (dialog) => {
      faults.push(`dialog: ${dialog.message()}`);
      void dialog.dismiss();
    });
    const viewer = new Viewer(page);
    await use(viewer);
    viewer.close();
    expect(faults).toEqual([]);
  },
});

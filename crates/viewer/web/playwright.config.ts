import { execSync } from "node:child_process";
import { defineConfig } from "@playwright/test";

const onPath = (...names: string[]) =>
  execSync([...names.map((name) => `command -v ${name}`), "true"].join(" || "))
    .toString()
    .trim();

export default defineConfig({
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  timeout: 300_000,
  expect: { timeout: 40_000, toPass: { timeout: 40_000 } },
  use: {
    viewport: { width: 1440, height: 900 },
    actionTimeout: 40_000,
    permissions: ["clipboard-read", "clipboard-write"],
    launchOptions: { executablePath: onPath("chromium") },
  },
  projects: [
    { name: "tests", testDir: "tests" },
    {
      name: "firefox",
      testDir: "tests",
      testMatch: ["random.spec.ts", "keyboard.spec.ts"],
      grepInvert: /agree on (a trace.s events|a comparison)$/,
      // The system's own Firefox, through WebDriver BiDi. Playwright is pinned: 1.66 sends commands that its ESR lacks.
      use: {
        browserName: "firefox",
        channel: "moz-firefox",
        permissions: [],
        launchOptions: { executablePath: onPath("firefox-esr", "firefox") },
      },
    },
    { name: "benchmark", testDir: "bench", testMatch: "measure.ts" },
  ],
});

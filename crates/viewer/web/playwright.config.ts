import { execSync } from "node:child_process";
import { defineConfig } from "@playwright/test";

export default defineConfig({
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  timeout: 300_000,
  expect: { timeout: 40_000 },
  use: {
    viewport: { width: 1440, height: 900 },
    actionTimeout: 40_000,
    permissions: ["clipboard-read", "clipboard-write"],
    launchOptions: { executablePath: execSync("command -v chromium").toString().trim() },
  },
  projects: [
    { name: "tests", testDir: "tests" },
    { name: "benchmark", testDir: "bench", testMatch: "measure.ts" },
  ],
});

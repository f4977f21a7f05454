// The page on a running recording.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { expect } from "@playwright/test";
import { need, scratch, test } from "./viewer";

test("a running recording is followed until the user selects some time", async ({ page, viewer }) => {
  const busy = ["sh", "-c", "while :; do sleep 0.1; done"];
  const words = ["record", "-o", scratch("live.twl"), "--live", "--no-open", "--", ...busy];
  const recorder = spawn(need("TRACEWELL_BIN"), words, {
    detached: true,
    stdio: ["ignore", "ignore", "pipe"],
  });
  try {
    for await (const line of createInterface(recorder.stderr)) {
      const address = /http\S+\//.exec(line)?.[0];
      if (!address) continue;
      await page.goto(address);
      break;
    }
    const range = page.getByRole("textbox", { name: "Time range" });
    await expect(range).not.toHaveValue(await range.inputValue());
    await viewer.type("Time range", "100ms 200ms");
    await viewer.click("button", "Follow");
    await expect(page.getByRole("button", { name: "Live" })).toBeVisible();
    await expect(range).not.toHaveValue(await range.inputValue());
  } finally {
    if (recorder.pid) process.kill(-recorder.pid, "SIGINT");
  }
});

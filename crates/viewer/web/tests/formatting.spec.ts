// The rules that the page shares with the command line, whose own test reads the same file.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@playwright/test";
import { briefStack, formatBytes, formatCount, formatDuration, formatPercent } from "../src/model/format";
import { parseTime } from "../src/model/range";

interface Vectors {
  counts: [number, string][];
  durations: [number, string][];
  bytes: [number, string][];
  percents: [number, string][];
  stacks: [string[], string[]][];
  typed_times: [string, number | null][];
}

const vectors = JSON.parse(readFileSync(join(import.meta.dirname, "formatting.json"), "utf8")) as Vectors;

function expectAll<Given, Wanted>(cases: [Given, Wanted][], rule: (given: Given) => Wanted): void {
  expect(cases).not.toHaveLength(0);
  expect(cases.map(([given]) => [given, rule(given)])).toEqual(cases);
}

test("numbers read as on the command line", () => {
  expectAll(vectors.counts, formatCount);
  expectAll(vectors.durations, formatDuration);
  expectAll(vectors.bytes, formatBytes);
  expectAll(vectors.percents, (percent) => formatPercent(percent).replace("%", ""));
});

test("a stack is told as briefly as on the command line", () => {
  expectAll(
    vectors.stacks.map(([frames, brief]) => [frames, brief.join(" ← ")]),
    briefStack,
  );
});

test("a time is typed as on the command line", () => {
  expectAll(vectors.typed_times, parseTime);
});

// A set of traces: three builds on two hosts, with one regression and one odd run planted.

import { mkdirSync, writeFileSync } from "node:fs";
import { run, scratch, written } from "./viewer";

export const RUNS = 8;
const COSTS = { parse: 40_000, render: 30_000, inflate: 20_000, log: 5_000 };

/** `inflate` costs a fifth more from build 42 on, and `log` four times as much in the third run of build 40. */
export function importedSet(): string {
  for (const build of [40, 41, 42]) {
    for (let index = 0; index < RUNS; index++) {
      const planted: Record<string, number> = {
        inflate: build === 42 ? 1.2 : 1,
        log: build === 40 && index === 2 ? 4 : 1,
      };
      const lines = Object.entries(COSTS).map(([name, cost], place) => {
        const noise = 1 + Math.sin(build * 7 + index * 2.3 + place) / 50;
        return `main;${name} ${Math.round(cost * noise * (planted[name] ?? 1))}\n`;
      });
      const folder = scratch(`runs/build=${build}/host=lab${index % 2}`);
      mkdirSync(folder, { recursive: true });
      writeFileSync(`${folder}/${index}.txt`, lines.join(""));
    }
  }
  run("fleet", "import", scratch("runs"), "-o", scratch("set"));
  return scratch("set");
}

/** A set with these folded stacks in the runs of each build. */
export function setOf(builds: Record<string, string[]>): string {
  for (const [build, runs] of Object.entries(builds))
    runs.forEach((stacks, index) => written(`runs/build=${build}/${index}.txt`, stacks));
  run("fleet", "import", scratch("runs"), "-o", scratch("set"));
  return scratch("set");
}

// Compares every row that a table has on screen with what a command prints.

import { type Locator, expect } from "@playwright/test";
import { type Result, expectRounded, printedBy } from "./viewer";

const INDENT_PX = 12;

interface ShownRow {
  depth: number;
  cells: Record<string, string>;
}

const rowsIn = (grid: Locator): Promise<ShownRow[]> =>
  grid.locator(".rows [role=row]").evaluateAll(
    (rows, indent) =>
      rows.map((row) => ({
        depth: parseFloat(row.querySelector<HTMLElement>(".tree-cell")?.style.paddingLeft ?? "0") / indent,
        cells: Object.fromEntries(
          [...row.querySelectorAll<HTMLElement>("[data-column]:not(:has(.when))")].map((cell) => [
            cell.dataset.column ?? "",
            cell.textContent,
          ]),
        ),
      })),
    INDENT_PX,
  );

const resultsOf = (command: string) => JSON.parse(printedBy(command, "json")) as Result[];

/** The command line calls `max(bytes)` `max_bytes`, and a sum by its column's name if that is free. */
function valueIn(result: Result, column: string): unknown {
  const names = [column.replace(/\((.*)\)$/, "_$1"), column.replace(/^sum\((.*)\)$/, "$1")];
  const name = names.find((each) => each in result);
  expect(name, `the command prints ${column}`).toBeDefined();
  return result[name ?? ""];
}

function expectCells(cells: ShownRow["cells"], result: Result = {}): void {
  for (const [column, text] of Object.entries(cells)) {
    const value = valueIn(result, column);
    if (typeof value === "number") expectRounded(text, value);
    else if (typeof value === "string" || value === null) expect(text, column).toBe(value ?? "");
  }
}

/** The command prints every node, and the screen skips those under a closed one. */
function expectCallTree(rows: ShownRow[], nodes: Result[]): void {
  let next = 0;
  for (const { depth, cells } of rows) {
    while (Number(nodes[next]?.depth) > depth) next++;
    expect(nodes[next]?.depth).toBe(depth);
    expectCells(cells, nodes[next++]);
  }
}

/** The command prints the innermost groups, so it is run again for each level that is open, down to a stack. */
function expectGroups(rows: ShownRow[], command: string): void {
  const by = /--by (\S+)/.exec(command)?.[1]?.split(",") ?? [];
  const levels: Result[][] = [];
  const parents: Result[] = [];
  const positions: number[] = [];
  for (const { depth, cells } of rows) {
    const column = by[depth];
    if (column === undefined || by.slice(0, depth + 1).includes("stack")) continue;
    // A sort by name sorts each level by its own.
    levels[depth] ??= resultsOf(
      command
        .replace(/--by \S+/, `--by ${by.slice(0, depth + 1).join(",")}`)
        .replace(new RegExp(`(?<=--sort[ =]-?)${by[0]}\\b`), column),
    );
    const siblings = levels[depth].filter((group) =>
      by.slice(0, depth).every((outer) => group[outer] === parents[depth - 1]?.[outer]),
    );
    positions.length = depth + 1;
    const group = siblings[(positions[depth] = (positions[depth] ?? -1) + 1)] ?? {};
    parents[depth] = group;
    const { name, ...figures } = cells;
    expect(name).toContain(String((group[column] as string | number | null) ?? "") || "(none)");
    expectCells(figures, group);
  }
}

export async function expectTableOf(command: string, grid: Locator): Promise<void> {
  const isCallTree = /--view (tree|callers|callees)\b/.test(command);
  const isPivot = !isCallTree && (await grid.locator("button.twisty").count()) > 0;
  const results = resultsOf(isCallTree ? `${command} --columns depth` : command);
  if (!isCallTree && !isPivot)
    await expect(grid.getByRole("grid"), command).toHaveAttribute(
      "aria-rowcount",
      String(results.length + 1),
    );
  const rows = await rowsIn(grid);
  expect(rows.length > 0, command).toBe(results.length > 0);
  if (isCallTree) expectCallTree(rows, results);
  else if (isPivot) expectGroups(rows, command);
  else rows.forEach(({ cells }, index) => expectCells(cells, results[index]));
}

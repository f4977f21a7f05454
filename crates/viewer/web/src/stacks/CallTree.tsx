// The call tree, and the trees of a function's callers or callees. The server lays out the visible rows.

import { signal } from "@preact/signals";
import { useLayoutEffect, useMemo } from "preact/hooks";
import type { Request } from "../api/client";
import type { Shape } from "../api/types";
import { useQuery } from "../api/useQuery";
import { FrameName, INDENT_PX, TreeCell, treeKey } from "../grid/cells";
import { Grid } from "../grid/Grid";
import { usePage } from "../grid/usePage";
import { searchFor } from "../model/patterns";
import { type Row, rowAt, rowsOf, toggled } from "../model/table";
import { useKept } from "../state/kept";
import { summary } from "../state/store";
import { notify } from "../ui/Toast";
import { stackColumns } from "./columns";
import { nameMenu } from "./menu";
import { type TabProps, picked } from "./query";
import { useOutcome } from "./useOutcome";

/** Rises each time that Enter is pressed again in the Find box. */
export const findNext = signal(0);

type Opening = Pick<Request<"stack_tree">, "open" | "hot" | "find">;

const nodeOf = (row: Row) => row.number("node") ?? 0;
const depthOf = (row: Row) => row.number("depth") ?? 0;

export function CallTree({ query, settings, onOutcome, shape }: TabProps & { shape: Shape }) {
  const isFocused = shape === "callers" || shape === "callees";
  const question = { ...query, shape, focus: isFocused ? settings.focus || "ROOT" : undefined };
  const wanted = settings.find || (!isFocused && settings.focus ? searchFor(settings.focus) : "");
  // Node ids hold for one question only.
  const identity = JSON.stringify([question, wanted, summary.value.version]);
  const [opening, setOpening] = useKept<Opening>(
    `${shape} ${query.trace}`,
    wanted ? { open: [0], find: { pattern: wanted } } : { open: [0], hot: 0 },
    identity,
  );
  const { page, onScroll } = usePage();
  const result = useQuery("stack_tree", { ...question, ...opening, ...page });
  const { data, asked, error, loading } = result;
  useOutcome(result, onOutcome);

  const found = data?.found;
  const foundKey = found && `${identity} ${found.node}`;
  const foundRow = found?.row;
  const jump = useMemo(
    () => (foundKey && foundRow !== undefined ? { index: foundRow } : null),
    [foundKey, foundRow],
  );
  const open = data?.open ?? [];
  const presses = findNext.value;
  useLayoutEffect(() => {
    if (data && !loading && settings.find)
      setOpening({ open, find: { pattern: settings.find, after: found?.node } });
    // eslint-disable-next-line react-hooks/exhaustive-deps -- only a press moves on
  }, [presses]);
  const isMissed = !loading && !!settings.find && !!asked?.find && !found;
  useLayoutEffect(() => {
    if (isMissed) notify("No name matches.");
  }, [isMissed]);

  const isOpen = (row: Row) => (row.cell("expandable") ? open.includes(nodeOf(row)) : undefined);
  const toggle = (row: Row) => setOpening({ open: toggled(open, nodeOf(row)) });
  const openHottest = (row: Row) => setOpening({ open, hot: nodeOf(row) });
  const row = (index: number) => rowAt(data, asked?.offset, index);
  const depthAt = (index: number) => row(index)?.number("depth") ?? undefined;

  const deepest = Math.max(0, ...(data ? rowsOf(data).map(depthOf) : []));
  // Names need the room here, and few nodes of a tree have samples of their own.
  const extra = settings.columns.filter((name) => name !== "exc_count");
  const columns = stackColumns(query, data, ["inc_percent", "inc", "exc", ...extra, "name"], {
    width: 320 + deepest * INDENT_PX,
    render: (each) => (
      <TreeCell depth={depthOf(each)} isOpen={isOpen(each)} onToggle={() => toggle(each)}>
        <FrameName name={each.text("name")} />
      </TreeCell>
    ),
  });

  return (
    <Grid
      label="Call tree"
      origin={{ route: "stack_tree", request: question }}
      count={data?.total}
      onSelect={(each) => (picked.value = each.text("name"))}
      onActivate={toggle}
      onKey={(key, each, index, moveTo) =>
        treeKey(
          key,
          { index, isOpen: isOpen(each), toggle: () => toggle(each), openHottest: () => openHottest(each) },
          depthAt,
          moveTo,
        )
      }
      menu={(each, selected) => [
        [{ label: "Expand the hottest path", aside: "*", run: () => openHottest(each) }],
        ...nameMenu(
          each.text("name"),
          selected.map((one) => one.text("name")),
        ),
      ]}
      {...{ columns, row, error, loading, identity, jump, onScroll }}
    />
  );
}

// The flat views: by name, by module, the overweight report, and one level of callers and callees.

import { useMemo, useState } from "preact/hooks";
import type { Request } from "../api/client";
import { useQuery } from "../api/useQuery";
import { Grid } from "../grid/Grid";
import { useTable } from "../grid/useTable";
import { type Row, rowsOf } from "../model/table";
import { useSort } from "../state/kept";
import { Pending, Standing } from "../ui/messages";
import { stackColumns } from "./columns";
import { nameMenu, showIn } from "./menu";
import { type TabProps, picked } from "./query";
import { useOutcome } from "./useOutcome";

const nameOf = (row: Row) => row.text("name");
const BEHAVIOUR = {
  isCurrent: (row: Row) => nameOf(row) === picked.value,
  onSelect: (row: Row) => (picked.value = nameOf(row)),
  onActivate: (row: Row) => showIn("caller-callee", nameOf(row)),
  menu: (row: Row, selected: Row[]) => nameMenu(nameOf(row), selected.map(nameOf)),
};
const COSTS = ["exc_percent", "exc", "inc_percent", "inc", "name"];
const CHANGES = ["exc", "inc", "name", "base_exc", "test_exc", "base_inc", "test_inc"];

export function NameTable({
  query,
  settings,
  onOutcome,
  shape,
}: TabProps & { shape: "by-name" | "module" | "overweight" }) {
  const question = { ...query, shape, search: settings.find || undefined };
  const result = useTable("stack_table", question, useSort(query.diff ? `${shape} change` : shape));
  const { data, grid } = result;
  useOutcome(result, onOutcome);

  const [arrival] = useState(settings.focus);
  const focusRow = useFocusRow(shape === "by-name" ? grid.origin.request : null, arrival);
  const isReady = data !== undefined;
  const jump = useMemo(() => (isReady && focusRow >= 0 ? { index: focusRow } : null), [isReady, focusRow]);

  const usual = query.diff && shape === "by-name" ? CHANGES : [...COSTS, ...settings.columns];
  const names = shape === "overweight" ? (data?.fields.map((field) => field.name) ?? []) : usual;
  return (
    <Grid
      label="Functions"
      columns={stackColumns(query, data, names)}
      {...grid}
      empty={settings.find ? "No name matches." : "No samples match the time range and patterns."}
      sort={grid.sort ?? (shape === "overweight" ? null : { column: "exc", descending: true })}
      jump={jump}
      {...(shape === "module" ? {} : BEHAVIOUR)}
    />
  );
}

const FOCUS_PAGE = 2000;

/** Where a name is in the table as it first stood, or -1. It looks page by page. */
function useFocusRow(question: Request<"stack_table"> | null, name: string): number {
  const [first] = useState(question);
  const [offset, setOffset] = useState(0);
  const { data, asked } = useQuery(
    "stack_table",
    first && name ? { ...first, offset, limit: FOCUS_PAGE } : null,
  );
  const index = data ? rowsOf(data).findIndex((row) => nameOf(row) === name) : -1;
  if (index < 0 && asked?.offset === offset && data?.rows.length === FOCUS_PAGE)
    setOffset(offset + FOCUS_PAGE);
  return index < 0 ? -1 : (asked?.offset ?? 0) + index;
}

const ROLES = { caller: "Callers", focus: "Function", callee: "Callees" };

export function CallerCallee({ query, settings, onOutcome }: TabProps) {
  const request = { ...query, shape: "caller-callee" as const, focus: settings.focus || "ROOT" };
  const result = useQuery("stack_table", { ...request, limit: 100_000 });
  const { data, error, loading } = result;
  useOutcome(result, onOutcome);
  if (!data) return <Pending error={error} />;
  const all = rowsOf(data);
  return (
    <div class="caller-callee">
      {Object.entries(ROLES).map(([role, title]) => {
        const rows = all.filter((row) => row.text("role") === role);
        return (
          <div key={role} class={role} style={{ "--rows": String(Math.max(1, rows.length)) }}>
            <Grid
              label={title}
              columns={stackColumns(
                query,
                data,
                ["inc_percent", "inc", "exc_percent", "exc", "name", ...settings.columns],
                { title },
              )}
              count={rows.length}
              row={(index) => rows[index]}
              empty={`No ${title.toLowerCase()}`}
              identity={settings.focus}
              loading={loading}
              origin={role === "caller" ? { route: "stack_table", request } : undefined}
              {...BEHAVIOUR}
            />
          </div>
        );
      })}
      <Standing hasAnswer error={error} />
    </div>
  );
}

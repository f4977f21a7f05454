// A heap snapshot's types, beside what holds one object and what it holds. Its trees are in the stack window.

import type { Table } from "../api/types";
import { Bar, fieldColumn } from "../grid/cells";
import { FilterBox, FilterChips } from "../grid/Filters";
import { type Column, Grid } from "../grid/Grid";
import { useTable } from "../grid/useTable";
import { splitFrame } from "../model/patterns";
import { type Row, rowsOf } from "../model/table";
import { useSort } from "../state/kept";
import type { Layout } from "../state/layout";
import { showStacks } from "../state/navigate";
import { landmark, layout, scopeOf, update } from "../state/store";
import { Button, TextBox } from "../ui/controls";
import { Placeholder } from "../ui/messages";

const ROLES: Record<string, string> = {
  owner: "Kept alive by",
  object: "This object",
  referrer: "Referred to by",
  referent: "Refers to",
};

const change = (changed: Partial<Layout["heap"]>) => update({ heap: { ...layout.value.heap, ...changed } });

/** The assembly comes last, or it would leave no room for the type. */
function TypeName({ name }: { name: string }) {
  const { module, rest } = splitFrame(name);
  return (
    <>
      <span>{rest}</span>
      {module !== null && <span class="muted assembly">{module}</span>}
    </>
  );
}

function columnsOf(table: Table | undefined, names: string[]): Column<Row>[] {
  const sample = table ? rowsOf(table) : [];
  return names
    .flatMap((name) => table?.fields.find((field) => field.name === name) ?? [])
    .map((field) => {
      const column = fieldColumn(field, sample);
      const share = (row: Row) => <Bar share={(row.number(field.name) ?? 0) / 100}>{column.text(row)}</Bar>;
      if (field.name === "type")
        return { ...column, grows: true, render: (row) => <TypeName name={row.text("type")} /> };
      return field.unit === "percent" ? { ...column, render: share } : column;
    });
}

function Types({ where, object }: Layout["heap"]) {
  const { data, grid } = useTable("heap_types", { ...scopeOf(null), where }, useSort("types"));
  const filter = (next: string[]) => change({ where: next });
  return (
    <div class="stacked side">
      <div class="toolbar">
        <FilterBox fields={data?.fields ?? []} where={where} onChange={filter} />
        <FilterChips where={where} onChange={filter} />
        <span class="spread" />
        <Button icon="stack" kind="quiet" onClick={() => showStacks(landmark("heap_by_owner"), [])}>
          Owners
        </Button>
        <Button icon="stack" kind="quiet" onClick={() => showStacks(landmark("heap_by_dominator"), [])}>
          Dominators
        </Button>
      </div>
      <Grid
        label="Types"
        columns={columnsOf(data, ["retained_percent", "retained_bytes", "bytes", "count", "type"])}
        {...grid}
        isCurrent={(row) => row.text("type") === object}
        onSelect={(row) => change({ object: row.text("type") })}
      />
    </div>
  );
}

function References({ object }: { object: string }) {
  const { data, grid } = useTable("heap_object", { ...scopeOf(null), object });
  const follow = (row: Row) => change({ object: String(row.number("object")) });
  const hasFields = data && rowsOf(data).some((row) => row.text("field"));
  const role: Column<Row> = {
    id: "role",
    title: "Relation",
    hint: "The owners are the path from the roots down to the object. Enter or a double click goes to a row's object.",
    width: 112,
    text: (row) => ROLES[row.text("role")] ?? "",
  };
  const others = columnsOf(data, ["retained_bytes", "bytes", ...(hasFields ? ["field"] : []), "type"]);
  return (
    <Grid
      label="References"
      columns={[role, ...others].map((column) => ({ ...column, isSortable: false }))}
      {...grid}
      isCurrent={(row) => row.text("role") === "object"}
      onActivate={follow}
      menu={(row) => [[{ label: "Go to this object", aside: "Enter", run: () => follow(row) }]]}
    />
  );
}

function Priorities() {
  return (
    <label class="labelled">
      <span>Priority</span>
      <TextBox
        label="Priority"
        value={layout.value.heap.priorities}
        placeholder="MyCache->10"
        hint="Of the objects that refer to one, that of the highest priority owns it. These rules go before the usual ones."
        onCommit={(priorities) => change({ priorities })}
      />
    </label>
  );
}

export function Heap() {
  const { heap } = layout.value;
  return (
    <div class="page">
      <div class="beside">
        <Types {...heap} />
        <div class="stacked side">
          <div class="toolbar">
            <label class="labelled spread">
              <span>Object</span>
              <TextBox
                class="spread"
                label="Object"
                value={heap.object}
                placeholder="A type, an object's number, or an address as 0x…"
                hint="A type stands for the object of it that retains most."
                onCommit={(object) => change({ object: object.trim() })}
              />
            </label>
            <Priorities />
          </div>
          {heap.object ? (
            <References key={heap.object} object={heap.object} />
          ) : (
            <Placeholder>Select a type to see what keeps its largest object alive.</Placeholder>
          )}
        </div>
      </div>
    </div>
  );
}

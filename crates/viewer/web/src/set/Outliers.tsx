// The traces in which a function costs far more or less than usual.

import { useState } from "preact/hooks";
import type { Sort } from "../api/types";
import { useQuery } from "../api/useQuery";
import { Grid } from "../grid/Grid";
import { usePage } from "../grid/usePage";
import { type Row, rowAt } from "../model/table";
import { setColumns } from "./columns";
import { type Groups, labelled, setScope, showStacksWhere, updateSet, varyingLabels } from "./query";

const openStacks = (row: Row) => showStacksWhere(labelled("trace", row.text("trace")), row.text("name"));
const showAmongOthers = (row: Row) => updateSet({ tab: "trend", focus: row.text("name"), by: "trace" });

export function Outliers({ groups }: { groups: Groups }) {
  const [sort, setSort] = useState<Sort | null>(null);
  const { page, onScroll } = usePage();
  const question = { ...setScope(), sort: sort ?? undefined };
  const { data, asked, error, loading } = useQuery("fleet_outliers", { ...question, ...page });
  return (
    <>
      <div class="toolbar muted">
        Traces in which one function, or the whole, is far from its median. The oddest come first.
      </div>
      <Grid
        label="Outliers"
        columns={setColumns(data, ["trace", ...varyingLabels(groups), "name", "cost", "usual"])}
        count={data?.total}
        row={(index) => rowAt(data, asked?.offset, index)}
        identity={JSON.stringify(question)}
        empty="No trace stands out."
        onSort={setSort}
        onActivate={openStacks}
        menu={(row) => [
          [
            { label: "Open its stacks", aside: "Enter", run: () => openStacks(row) },
            { label: "Show this function in every trace", run: () => showAmongOthers(row) },
          ],
        ]}
        {...{ error, loading, sort, onScroll }}
      />
    </>
  );
}

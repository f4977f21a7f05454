// The traces in which a function costs far more or less than usual.

import { Grid } from "../grid/Grid";
import { useTable } from "../grid/useTable";
import type { Row } from "../model/table";
import { useSort } from "../state/kept";
import { outlierColumns } from "./columns";
import { type Groups, labelled, setScope, showStacksWhere, updateSet, varyingLabels } from "./query";

const openStacks = (row: Row) => showStacksWhere(labelled("trace", row.text("trace")), row.text("name"));
const showAmongOthers = (row: Row) => updateSet({ tab: "trend", focus: row.text("name"), by: "trace" });

export function Outliers({ groups }: { groups: Groups }) {
  const { data, grid } = useTable("fleet_outliers", setScope(), useSort("outliers"));
  return (
    <>
      <div class="toolbar muted">
        Traces in which one function, or the whole, is far from its median. The oddest come first.
      </div>
      <Grid
        label="Outliers"
        columns={outlierColumns(data, varyingLabels(groups))}
        empty="No trace stands out."
        onActivate={openStacks}
        menu={(row) => [
          [
            { label: "Open its stacks", aside: "Enter", run: () => openStacks(row) },
            { label: "Show this function in every trace", run: () => showAmongOthers(row) },
          ],
        ]}
        {...grid}
      />
    </>
  );
}

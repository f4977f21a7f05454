// What a stand-alone report shows of a set of traces.

import type { SetReport, Table } from "../api/types";
import { plural } from "../model/format";
import { rowsOf } from "../model/table";
import { Card } from "../pages/cards";
import { changeColumns, outlierColumns, setColumns } from "./columns";

interface Props {
  title: string;
  table: Table;
  columns: ReturnType<typeof setColumns>;
  empty?: string;
}

function TableCard({ title, table, columns, empty }: Props) {
  const isCut = table.total > table.rows.length;
  const classOf = ({ isNumeric }: Props["columns"][number]) => (isNumeric ? "numeric" : "clipped");
  return (
    <Card
      title={title}
      aside={
        isCut && (
          <span class="muted">
            The first {table.rows.length} of {table.total}
          </span>
        )
      }
    >
      {table.total === 0 ? (
        <p class="muted">{empty}</p>
      ) : (
        <table class="plain">
          <thead>
            <tr>
              {columns.map((column) => (
                <th key={column.id} class={classOf(column)}>
                  {column.title}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rowsOf(table).map((row, index) => (
              <tr key={index}>
                {columns.map((column) => (
                  <td key={column.id} class={classOf(column)}>
                    {column.text(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Card>
  );
}

export function SetCards({ set: { traces, by, trend, outliers, changes } }: { set: SetReport }) {
  return (
    <>
      <TableCard
        title={`${plural(traces, "trace")}, by ${by}`}
        table={trend}
        columns={setColumns(trend, [by, "traces", "inc", "spread"])}
      />
      {changes && (
        <TableCard
          title={`Changes in the latest ${by}`}
          table={changes}
          columns={changeColumns(changes)}
          empty="Nothing changed by more than the noise from run to run."
        />
      )}
      <TableCard
        title="Outliers"
        table={outliers}
        columns={outlierColumns(outliers, [])}
        empty="No trace stands out."
      />
    </>
  );
}

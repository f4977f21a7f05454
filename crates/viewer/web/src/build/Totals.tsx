import { formatCell } from "../model/format";
import type { Row } from "../model/table";

const FIGURES = {
  duration_ns: "Elapsed",
  cpu_ns: "CPU time",
  count: "Processes",
  working: "Working, on average",
  cpus_busy: "CPUs busy, on average",
  detail: "One thing at a time",
  peak_memory_bytes: "Largest process",
};

/** The headline figures, from the build's `total` row. */
export function Totals({ total }: { total?: Row }) {
  return (
    <dl class="figures" aria-label="Build totals">
      {Object.entries(FIGURES).map(([name, title]) => {
        const field = total?.fields.find((each) => each.name === name);
        return (
          total?.cell(name) !== null && (
            <div key={name} data-figure={name}>
              <dt>{title}</dt>
              <dd>{formatCell(total?.cell(name), field) || "–"}</dd>
            </div>
          )
        );
      })}
    </dl>
  );
}

// Each lock that was waited for: who waited and where, and what its holders did meanwhile.

import type { Branch } from "../api/types";
import { useQuery } from "../api/useQuery";
import { Ruler } from "../graphs/Ruler";
import { Bar } from "../grid/cells";
import { type Column, Grid } from "../grid/Grid";
import { usePage } from "../grid/usePage";
import { formatCount, formatDuration } from "../model/format";
import { ViewPanel } from "../panels/ViewPanel";
import { panels, showLock } from "../state/navigate";
import { landmarkView, tableScope, viewNamed } from "../state/store";
import { EmptyView } from "../ui/messages";

const MEASURES = ["sum(duration_ns)", "count", "max(duration_ns)"];

function columns(totalNs: number): Column<Branch>[] {
  const value = (lock: Branch, index: number) => Number(lock.values[index] ?? 0);
  const waited = (lock: Branch) => formatDuration(value(lock, 0));
  return [
    {
      id: "waited",
      title: "Waited",
      hint: "The time of all its waiters together.",
      width: 130,
      isNumeric: true,
      text: waited,
      render: (lock) => <Bar share={value(lock, 0) / totalNs}>{waited(lock)}</Bar>,
    },
    {
      id: "waits",
      title: "Waits",
      hint: "How many times a thread was blocked on it.",
      width: 90,
      isNumeric: true,
      text: (lock) => formatCount(value(lock, 1)),
    },
    {
      id: "longest",
      title: "Longest",
      hint: "Its longest wait.",
      width: 96,
      isNumeric: true,
      text: (lock) => formatDuration(value(lock, 2)),
    },
    {
      id: "lock",
      title: "Lock",
      hint: "Its variable, file or address. Choose one to see only its waiters and holders.",
      width: 300,
      grows: true,
      text: ({ label }) => (typeof label === "string" ? label : ""),
    },
  ];
}

export function Locks() {
  const waits = landmarkView("locks");
  const { page, onScroll } = usePage();
  const question = { ...tableScope.value, view: waits?.name ?? "", by: ["lock"], measures: MEASURES };
  const { data, asked, error, loading } = useQuery("pivot", waits?.empty ? null : { ...question, ...page });
  if (waits?.empty)
    return (
      <div class="page centred">
        <EmptyView advice={waits.empty} />
      </div>
    );

  const chosen = panels.value[0]?.where ?? [];
  return (
    <div class="page timeline">
      <Ruler>Drag to select, scroll to zoom</Ruler>
      <div class="beside lock-list">
        <Grid
          label="Locks"
          columns={columns(Number(data?.totals[0] ?? 1))}
          count={data?.total}
          row={(index) => data?.rows[index - (asked?.offset ?? 0)]}
          empty="No thread waited for a lock in this range."
          identity={JSON.stringify(question)}
          isCurrent={(lock) => chosen.includes(lock.condition)}
          onSelect={(lock) => showLock(lock.condition)}
          origin={{ route: "pivot", request: question }}
          {...{ error, loading, onScroll }}
        />
      </div>
      {panels.value.map((panel) => {
        const view = viewNamed(panel.view);
        return view && <ViewPanel key={panel.view} view={view} panel={panel} />;
      })}
    </div>
  );
}

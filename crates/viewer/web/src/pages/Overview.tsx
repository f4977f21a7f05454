import { useQuery } from "../api/useQuery";
import { Ruler } from "../graphs/Ruler";
import { SeriesGraph } from "../graphs/SeriesGraph";
import { CPU_VIEW, follow, showStacks, showView } from "../state/navigate";
import { layout, notes, summary, tableScope, trace, update, viewNamed } from "../state/store";
import { Button } from "../ui/controls";
import { EmptyView, Pending } from "../ui/messages";
import { Card, Diagnostics, Facts, Findings, TopProcesses } from "./cards";

function CpuCard() {
  const view = [CPU_VIEW, "slices"].map(viewNamed).find((each) => each?.rows);
  const advice = viewNamed("samples")?.empty;
  const links = view && (
    <>
      <Button kind="quiet" onClick={() => showView(view.name)}>
        Open in the timeline
      </Button>
      {view.has_stacks && (
        <Button kind="quiet" icon="stack" onClick={() => showStacks("", [])}>
          Stacks
        </Button>
      )}
    </>
  );
  return (
    <Card title="CPU over time" aside={links}>
      {view ? (
        <div class="card-graph">
          <Ruler yieldsWheel />
          <SeriesGraph view={view.name} kind="area" split="process" top={7} yieldsWheel />
        </div>
      ) : (
        advice && <EmptyView advice={advice} />
      )}
    </Card>
  );
}

export function Overview() {
  const findings = useQuery("findings", tableScope.value, true);
  const processes = useQuery("rows", { trace: trace.value, view: "processes", limit: 11 });
  const pick = (pid: number) =>
    update({ processes: [String(pid)], page: viewNamed("samples")?.rows ? "stacks" : "timeline" });
  const isNarrowed = layout.value.selection ?? layout.value.zoom;
  return (
    <div class="page scrolls">
      <div class="overview">
        <Facts summary={summary.value} title={summary.value.titles[trace.value] ?? ""} />
        {notes.value && (
          <Card title="Notes">
            <p class="notes">{notes.value}</p>
          </Card>
        )}
        <CpuCard />
        <div class="columns">
          <div>
            <Card title="Findings" aside={isNarrowed && <span class="muted">In the chosen range</span>}>
              {findings.data && !findings.loading ? (
                <Findings findings={findings.data} onFollow={follow} />
              ) : (
                <Pending error={findings.error} />
              )}
            </Card>
            <Diagnostics summary={summary.value} />
          </div>
          <Card
            title="Top processes"
            aside={
              <Button kind="quiet" onClick={() => showView("processes")}>
                All processes
              </Button>
            }
          >
            {processes.data ? (
              <TopProcesses table={processes.data} onPick={pick} />
            ) : (
              <Pending error={processes.error} />
            )}
          </Card>
        </div>
      </div>
    </div>
  );
}

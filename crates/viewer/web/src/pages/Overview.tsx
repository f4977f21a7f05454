import { useState } from "preact/hooks";
import type { View } from "../api/types";
import { useQuery } from "../api/useQuery";
import { Parallelism } from "../build/Parallelism";
import { hasProcessTree, isOverviewOnly, useTotals } from "../build/query";
import { Totals } from "../build/Totals";
import { Counters } from "../graphs/Counters";
import { Ruler } from "../graphs/Ruler";
import { SeriesGraph } from "../graphs/SeriesGraph";
import { span } from "../model/range";
import { Flame } from "../stacks/Flame";
import { Narrowing } from "../stacks/Narrowing";
import type { Outcome } from "../stacks/query";
import { INITIAL } from "../state/layout";
import { isFollowing } from "../state/live";
import { follow, showStacks, showView } from "../state/navigate";
import {
  hasHeap,
  hasProcesses,
  hasTime,
  landmark,
  landmarkView,
  layout,
  notes,
  summary,
  tableScope,
  trace,
  update,
  viewNamed,
  wholeRange,
} from "../state/store";
import { Button } from "../ui/controls";
import { EmptyView, Pending } from "../ui/messages";
import { Card, Diagnostics, Facts, Findings, NotesCard, TopProcesses, processCosts } from "./cards";

const cpuView = () => [landmarkView("sampled_cpu"), landmarkView("scheduled_cpu")].find((each) => each?.rows);

function BuildButton() {
  return (
    <Button kind="primary" onClick={() => update({ page: "build" })}>
      Open the Build page
    </Button>
  );
}

function CpuCard() {
  const view = cpuView();
  const advice = landmarkView("samples")?.empty;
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
      {isOverviewOnly() && <BuildButton />}
    </>
  );
  return (
    <Card title="CPU over time" aside={links}>
      {view ? (
        <div class="card-graph">
          <Ruler yieldsWheel />
          <SeriesGraph view={view.name} split="process" top={7} yieldsWheel />
        </div>
      ) : (
        advice && <EmptyView advice={advice} />
      )}
    </Card>
  );
}

function EventsCard() {
  const link = (
    <Button kind="primary" onClick={() => update({ page: "events" })}>
      Open the Events page
    </Button>
  );
  return (
    <Card title="Events over time" aside={link}>
      <div class="card-graph">
        <Ruler yieldsWheel />
        <SeriesGraph view={landmark("records")} split="provider" yieldsWheel />
      </div>
    </Card>
  );
}

function BuildCard() {
  const { total, isEmpty } = useTotals();
  if (isEmpty) return <EventsCard />;
  return (
    <Card title="Processes over time" aside={<BuildButton />}>
      <Totals total={total} />
      <div class="card-graph">
        <Ruler yieldsWheel />
        <Parallelism yieldsWheel />
      </div>
    </Card>
  );
}

function CountersCard({ view }: { view: View }) {
  return (
    <Card
      title="Counters"
      aside={
        <Button kind="quiet" onClick={() => showView(view.name)}>
          Open in the timeline
        </Button>
      }
    >
      <div class="card-graph">
        <Ruler yieldsWheel />
        <Counters view={view} yieldsWheel />
      </div>
    </Card>
  );
}

function FlameCard({ source }: { source: string }) {
  const settings = { ...INITIAL.stacks, inverted: layout.value.stacks.inverted };
  const [outcome, setOutcome] = useState<Outcome>({});
  const links = (
    <>
      <Narrowing info={outcome.data} />
      <Button icon="stack" kind="quiet" onClick={() => showStacks(source, [])}>
        Stacks
      </Button>
      {hasHeap() && (
        <Button kind="primary" onClick={() => update({ page: "heap" })}>
          Open the Heap page
        </Button>
      )}
    </>
  );
  return (
    <Card title={viewNamed(source)?.title ?? "Stacks"} aside={links}>
      <div class="card-flame fixed">
        <Flame query={{ ...tableScope.value, source }} settings={settings} onOutcome={setOutcome} />
      </div>
    </Card>
  );
}

/** CPU use by process, or else the nearest that the trace holds. */
function FirstCard() {
  const { main_source } = summary.value;
  if (!hasTime() && viewNamed(main_source)?.has_stacks) return <FlameCard source={main_source} />;
  if (cpuView()) return <CpuCard />;
  if (hasProcessTree()) return <BuildCard />;
  const counters = landmarkView("counters");
  return counters?.rows ? <CountersCard view={counters} /> : <CpuCard />;
}

export function Overview() {
  const findings = useQuery("findings", isFollowing.value ? null : tableScope.value, true);
  const processes = useQuery("rows", { trace: trace.value, view: landmark("processes"), limit: 11 });
  const pick = (pid: number) =>
    update({
      processes: [String(pid)],
      page: isOverviewOnly() ? "build" : landmarkView("samples")?.rows ? "stacks" : "timeline",
    });

  const isNarrowed = layout.value.selection ?? layout.value.zoom;
  return (
    <div class="page scrolls">
      <div class="overview">
        <Facts
          {...summary.value}
          title={summary.value.titles[trace.value] ?? ""}
          duration_ns={summary.value.duration_ns > 0 ? span(wholeRange.value) : 0}
        />
        <NotesCard text={notes.value} />
        <FirstCard />
        <div class="columns">
          <div>
            <Card title="Findings" aside={isNarrowed && <span class="muted">In the chosen range</span>}>
              {isFollowing.value ? (
                <p class="muted">Pause, or select some time, to see what stands out.</p>
              ) : findings.data && !findings.loading && !findings.error ? (
                <Findings findings={findings.data} onFollow={follow} />
              ) : (
                <Pending error={findings.error} />
              )}
            </Card>
            <Diagnostics diagnostics={summary.value.diagnostics} />
          </div>
          {hasProcesses() && hasTime() && (
            <Card
              title={
                processes.data && !processCosts(processes.data).some(({ cpu_ns }) => cpu_ns)
                  ? "Processes"
                  : "Top processes"
              }
              aside={
                <>
                  {(isNarrowed ?? layout.value.processes.length > 0) && (
                    <span class="muted">In the whole trace</span>
                  )}
                  <Button kind="quiet" onClick={() => showView(landmark("processes"))}>
                    All processes
                  </Button>
                </>
              }
            >
              {processes.data ? (
                <TopProcesses costs={processCosts(processes.data)} onPick={pick} />
              ) : (
                <Pending error={processes.error} />
              )}
            </Card>
          )}
        </div>
      </div>
    </div>
  );
}

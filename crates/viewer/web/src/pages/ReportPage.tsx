// The page that `convert -o report.html` writes. All its data is inside it.

import { useState } from "preact/hooks";
import type { Report } from "../api/types";
import { Chart, Legend, chartTooltip } from "../graphs/Chart";
import { Ticks } from "../graphs/Ruler";
import { formatPercent } from "../model/format";
import { matchedShare, zoomFrames } from "../model/flame";
import { type Range, span, timeAt } from "../model/range";
import { SetCards } from "../set/SetCards";
import { FLAME_ROW_PX, FlameCanvas } from "../stacks/FlameCanvas";
import { toggleTheme } from "../state/theme";
import { Button } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { Tooltip, showTooltip } from "../ui/Tooltip";
import { Toast } from "../ui/Toast";
import { Card, Diagnostics, Facts, Findings, NotesCard, TopProcesses } from "./cards";

function CpuCard({ cpu }: { cpu: Report["cpu"] }) {
  const range: Range = [cpu.from_ns, cpu.to_ns];
  const onPointerMove = (event: PointerEvent) => {
    const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
    showTooltip(event, chartTooltip(cpu, timeAt(range, (event.clientX - left) / width), span(range) / width));
  };
  return (
    <Card title="CPU over time">
      <div class="card-graph">
        <div class="track ruler">
          <div class="gutter" />
          <div class="surface">
            <Ticks range={range} />
          </div>
        </div>
        <div class="track">
          <Legend timeline={cpu} />
          <div class="surface" onPointerMove={onPointerMove}>
            <Chart timeline={cpu} kind="area" range={range} />
          </div>
        </div>
      </div>
    </Card>
  );
}

function FlameCard({ report }: { report: Report }) {
  const [node, setNode] = useState(0);
  const [search, setSearch] = useState("");
  const all = report.frames.map((frame) => ({
    ...frame,
    matches: search !== "" && frame.name.toLowerCase().includes(search.toLowerCase()),
  }));
  const depth = all.reduce((deepest, frame) => Math.max(deepest, frame.depth), 0);
  const controls = (
    <>
      {search && <span class="muted">{formatPercent(100 * matchedShare(all))} matches</span>}
      {node !== 0 && (
        <Button icon="whole" kind="quiet" onClick={() => setNode(0)}>
          Reset zoom
        </Button>
      )}
      <input
        type="text"
        aria-label="Find"
        placeholder="Find"
        onInput={(event) => setSearch(event.currentTarget.value)}
      />
    </>
  );
  return (
    <Card title="Flame graph" aside={controls}>
      <div class="card-flame" style={{ height: `${(depth + 1) * FLAME_ROW_PX + 2}px` }}>
        <FlameCanvas
          info={report}
          frames={zoomFrames(all, node)}
          isSearching={search !== ""}
          onZoom={setNode}
        />
      </div>
    </Card>
  );
}

export function ReportPage({ report }: { report: Report }) {
  const { cpu } = report;
  return (
    <>
      <header class="top-bar">
        <span class="brand">
          <Icon name="logo" /> Tracewell
        </span>
        <span class="muted spread">Report</span>
        <Button icon="theme" hint="Light or dark" onClick={toggleTheme} />
      </header>
      <main class="page scrolls">
        <div class="overview">
          <Facts {...report} />
          <NotesCard text={report.notes} />
          {report.set && <SetCards set={report.set} />}
          {cpu.series.length > 0 && cpu.to_ns > cpu.from_ns && <CpuCard cpu={cpu} />}
          <div class="columns">
            <div>
              {(!report.set || report.findings.length > 0) && (
                <Card title="Findings">
                  <Findings findings={report.findings} />
                </Card>
              )}
              <Diagnostics diagnostics={report.diagnostics} />
            </div>
            {report.duration_ns > 0 && (
              <Card title="Top processes">
                <TopProcesses costs={report.processes} />
              </Card>
            )}
          </div>
          {report.frames.length > 1 && <FlameCard report={report} />}
        </div>
      </main>
      <Tooltip />
      <Toast />
    </>
  );
}

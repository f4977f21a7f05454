import { ask, pendingRequests } from "../api/client";
import type { ProcessCost } from "../api/types";
import { useQuery } from "../api/useQuery";
import { formatDuration, formatRange, plural } from "../model/format";
import { parseRange } from "../model/range";
import { toggled } from "../model/table";
import { hasLoss, processCosts, processName } from "../pages/cards";
import { useKept } from "../state/kept";
import type { PageName } from "../state/layout";
import { isFollowing, stage, toggleFollowing } from "../state/live";
import {
  draftSelection,
  hasProcesses,
  hasTime,
  isSet,
  landmark,
  layout,
  showEverything,
  summary,
  trace,
  update,
  visibleRange,
  wholeRange,
  zoomToSelection,
} from "../state/store";
import { toggleTheme } from "../state/theme";
import { Button, Tabs, TextBox } from "../ui/controls";
import { openDialog } from "../ui/Dialog";
import { Icon } from "../ui/Icon";
import { openMenu } from "../ui/Menu";
import { notifyFailure } from "../ui/output";
import { notify } from "../ui/Toast";
import { availablePages } from "./keys";

const PAGE_TITLES: Record<PageName, string> = {
  overview: "Overview",
  timeline: "Timeline",
  stacks: "Stacks",
  chain: "Wait chain",
  locks: "Locks",
  events: "Events",
  sql: "SQL",
  build: "Build",
  heap: "Heap",
  compare: "Compare",
};
function titleOf(page: PageName): string {
  if (page === "overview" && isSet()) return "Traces";
  return page === "timeline" && !hasTime() ? "Tables" : PAGE_TITLES[page];
}

const MOST_PROCESSES = 20_000;

const processQuestion = () => ({
  trace: trace.value,
  view: landmark("processes"),
  columns: ["name", "pid", "cpu_ns"],
});

/** Two runs of a program share its name, but not its pid. The pids are kept for the way back. */
function TracePicker() {
  const { processes } = layout.value;
  const [left, keepLeft] = useKept<{ names: string[]; pids: string[] } | null>(
    "processes of the other trace",
    null,
  );
  const show = async (next: number) => {
    if (next === trace.value) return;
    const hasPids = processes.some((process) => /^\d+$/.test(process));
    const chosen = hasPids
      ? await ask("rows", { ...processQuestion(), processes, limit: MOST_PROCESSES })
      : null;
    const names = chosen?.total ? [...new Set(processCosts(chosen).map(processName))] : processes;
    const isWayBack = left?.names.join() === names.join();
    update({ trace: next, processes: isWayBack ? left.pids : names });
    if (left ?? hasPids) keepLeft(hasPids ? { names, pids: processes } : null);
  };
  return (
    <Tabs
      kind="segments"
      label="Trace"
      choices={summary.value.titles.map((hint, value) => ({
        value,
        label: value === 0 ? "Base" : "Test",
        hint,
      }))}
      value={trace.value}
      onChange={(next) => void show(next).catch(notifyFailure)}
    />
  );
}

function ProcessPicker() {
  const { processes, page } = layout.value;
  const [only = ""] = processes;
  const question = processQuestion();
  const named = useQuery("rows", processes.length === 1 ? { ...question, processes, limit: 1 } : null).data;
  const name = named && processCosts(named)[0]?.name;

  const choose = (event: MouseEvent) => {
    ask("rows", { ...question, limit: MOST_PROCESSES }).then((table) => {
      // In a comparison a pid stands for its name, so there each name is one choice.
      const alike = new Map<string, ProcessCost[]>();
      for (const process of processCosts(table)) {
        const name = processName(process);
        const label = page === "compare" ? name : `${name} (${process.pid ?? "?"})`;
        (alike.get(label) ?? alike.set(label, []).get(label))?.push(process);
      }
      const actions = [...alike].map(([label, all]) => {
        const ids = all.map((process) => String(process.pid ?? processName(process)));
        const names = all.map(processName);
        const key =
          [...ids, ...names].find((each) => processes.includes(each)) ??
          (page === "compare" ? label : (ids[0] ?? label));
        const cpu_ns = all.reduce((sum, process) => sum + (process.cpu_ns ?? 0), 0);
        return {
          label: page === "compare" && all.length > 1 ? `${label} (all ${all.length})` : label,
          aside: cpu_ns ? formatDuration(cpu_ns) : "",
          checked: processes.includes(key),
          run: () => update({ processes: toggled(processes, key) }),
        };
      });
      openMenu(event, [
        [{ label: "All processes", checked: processes.length === 0, run: () => update({ processes: [] }) }],
        actions,
      ]);
    }, notifyFailure);
  };
  const byPid = page === "compare" ? `Every ${name}` : `${name} (${only})`;
  const one = name && /^\d+$/.test(only) ? byPid : only;
  return (
    <span class="process-picker">
      <Button
        icon="filter"
        hint="Choose the processes that every page covers"
        pressed={processes.length > 0}
        onClick={choose}
      >
        <span class="clipped">{processes.length === 1 ? one : `${processes.length || "All"} processes`}</span>
      </Button>
    </span>
  );
}

function TimeControls() {
  const { selection, zoom } = layout.value;
  const shown = formatRange(draftSelection.value ?? selection ?? visibleRange.value);
  const commit = (text: string, box: HTMLInputElement) => {
    const range = parseRange(text, wholeRange.value);
    if (text === shown) return;
    if (!text.trim()) showEverything();
    else if (range)
      update({ selection: range, zoom: zoom && range[0] >= zoom[0] && range[1] <= zoom[1] ? zoom : null });
    else
      notify(
        `Give a start and an end within ${formatRange(wholeRange.value)}, such as “1.5 2” or “200ms to 350ms”.`,
      );
    box.value = shown;
  };
  return (
    <>
      <TextBox
        class={selection ? "time-box active" : "time-box"}
        label="Time range"
        value={shown}
        hint="The time that tables cover. Type or paste two times, in seconds or with a unit."
        onCommit={commit}
      />
      <Button icon="zoom" hint="Zoom to the selection (Z)" disabled={!selection} onClick={zoomToSelection} />
      <Button
        icon="whole"
        hint="Show the whole trace (0)"
        disabled={!selection && !zoom}
        onClick={showEverything}
      />
    </>
  );
}

function Following() {
  if (stage.value !== "recording") return null;
  return (
    <Button
      icon="play"
      hint="The recording is running. Zooming, selecting or choosing a row pauses the page (F)"
      pressed={isFollowing.value}
      onClick={toggleFollowing}
    >
      {isFollowing.value ? "Live" : "Follow"}
    </Button>
  );
}

function Activity() {
  return <div class="activity" hidden={pendingRequests.value === 0} />;
}

export function TopBar() {
  const { page } = layout.value;
  const { titles, lost_events } = summary.value;
  return (
    <header class="top-bar">
      <span class="brand">
        <Icon name="logo" /> <span>Tracewell</span>
      </span>
      <Button icon="back" hint="Back" onClick={() => history.back()} />
      <Button icon="forward" hint="Forward" onClick={() => history.forward()} />
      <Tabs
        label="Pages"
        choices={availablePages().map((value) => ({ value, label: titleOf(value) }))}
        value={page}
        onChange={(next) => update({ page: next })}
      />
      <span class="trace-title muted spread">
        <span class="clipped">{page !== "overview" && page !== "compare" && titles[trace.value]}</span>
      </span>
      {hasLoss(summary.value) && (
        <span class="problem">
          <Button
            icon="warning"
            hint={`${lost_events > 0 ? plural(lost_events, "event") : "Part of the trace was"} lost, so figures may be too low`}
            onClick={() => update({ page: "overview" })}
          />
        </span>
      )}
      {titles.length > 1 && page !== "compare" && <TracePicker />}
      <Following />
      {page !== "sql" && (
        <>
          {hasProcesses() && <ProcessPicker />}
          {hasTime() && page !== "heap" && <TimeControls />}
        </>
      )}
      <span class="divider" />
      <Button icon="notes" hint="Notes, and save a copy (N)" onClick={() => (openDialog.value = "notes")} />
      <Button icon="theme" hint="Light or dark (T)" onClick={toggleTheme} />
      <Button icon="keyboard" hint="Shortcuts (?)" onClick={() => (openDialog.value = "shortcuts")} />
      <Activity />
    </header>
  );
}

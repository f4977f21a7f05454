// Why a thread was not running: who it waited for, who they waited for, and what ended the chain.

import { useEffect, useMemo } from "preact/hooks";
import { useQuery } from "../api/useQuery";
import { Lanes, ThreadStateKey } from "../graphs/Lanes";
import { Ruler } from "../graphs/Ruler";
import { markedRange } from "../graphs/TimeSurface";
import { Bar, TreeCell } from "../grid/cells";
import { type Column, Grid } from "../grid/Grid";
import { StackList } from "../grid/RowDetails";
import { colorOf } from "../model/colors";
import { formatDuration, formatPercent, formatRange } from "../model/format";
import type { Range } from "../model/range";
import { type Row, rowsOf } from "../model/table";
import { Caveats } from "../panels/Caveats";
import { showChain } from "../state/navigate";
import { landmarkView, layout, tableScope } from "../state/store";
import { Button, Chip, TextBox } from "../ui/controls";
import { useKeyedState } from "../ui/hooks";
import { EmptyView, Placeholder, Prose } from "../ui/messages";

function stepOf(row: Row) {
  const stack = row.cell("stack");
  return {
    depth: row.number("depth") ?? 0,
    kind: row.text("kind"),
    what: row.text("what"),
    tid: row.number("tid"),
    duration_ns: row.number("duration_ns") ?? 0,
    percent: row.number("percent") ?? 0,
    stack: Array.isArray(stack) ? stack : null,
  };
}
type Step = ReturnType<typeof stepOf>;

/** Deeper steps are told apart by a number, so that their words stay in view. */
const DEEPEST_INDENTED = 12;

const COLUMNS: Column<Step>[] = [
  {
    id: "duration",
    title: "Time",
    hint: "How much of the first thread's time this accounts for.",
    width: 96,
    isNumeric: true,
    text: (step) => formatDuration(step.duration_ns),
  },
  {
    id: "percent",
    title: "Share",
    hint: "That time as a share of the first thread's.",
    width: 110,
    isNumeric: true,
    text: (step) => formatPercent(step.percent),
    render: (step) => <Bar share={step.percent / 100}>{formatPercent(step.percent)}</Bar>,
  },
  {
    id: "what",
    title: "Thread, and how it spent the time",
    hint: "Under each thread: its time running, ready and blocked, and the threads that it waited for.",
    width: 360,
    grows: true,
    text: (step) => step.what,
    render: ({ depth, kind, what }) => (
      <TreeCell depth={Math.min(depth, DEEPEST_INDENTED) * 1.5}>
        {depth > DEEPEST_INDENTED && <span class="muted">{depth} </span>}
        {kind === "thread" ? (
          <b>{what}</b>
        ) : (
          <>
            <i class="swatch" style={{ background: colorOf(kind) }} /> {what}
          </>
        )}
      </TreeCell>
    ),
  },
];

export function Chain() {
  const { chainThread, chainAt } = layout.value;
  const waits = landmarkView("waits");
  const threads = landmarkView("thread_states");
  const advice = landmarkView("locks")?.rows ? null : waits?.empty;
  const question = { ...tableScope.value, thread: chainThread?.toString(), at_ns: chainAt ?? undefined };
  const { data, error, loading } = useQuery("chain", advice ? null : question);
  const steps = useMemo(() => data && rowsOf(data.steps).map(stepOf), [data]);
  const identity = JSON.stringify(question);
  const [picked, setPicked] = useKeyedState<Step | null>(identity, null);
  const oneWait = useMemo(
    () => (data && chainAt !== null ? ([data.from_ns, data.to_ns] as Range) : null),
    [data, chainAt],
  );
  useEffect(() => {
    markedRange.value = oneWait;
    return () => void (markedRange.value = null);
  }, [oneWait]);
  if (advice)
    return (
      <div class="page centred">
        <EmptyView advice={advice} />
      </div>
    );

  const step = picked ?? steps?.[data?.culprit ?? 0];
  const followed = typeof chainThread === "number" ? chainThread : steps?.[0]?.tid;
  const walk = (from: Step) => showChain(from.tid ?? chainThread, oneWait);
  return (
    <div class="page">
      <Caveats view={waits} />
      <Ruler>Click a wait to explain it</Ruler>
      {threads && (
        <Lanes
          view={threads}
          current={`tid = ${followed}`}
          onFilter={(_condition, id) => showChain(id ?? null)}
        />
      )}
      {threads && typeof followed === "number" && (
        <div class="followed">
          <Lanes
            view={threads}
            where={[`tid = ${followed}`]}
            current={`tid = ${followed}`}
            caption={`Following thread ${followed}`}
          />
        </div>
      )}
      <div class="toolbar">
        <label class="labelled">
          <span>Thread</span>
          <TextBox
            class="short"
            label="Thread"
            value={String(chainThread ?? "")}
            placeholder={String(followed ?? "TID")}
            hint="A thread's id or name. Leave it empty to have one chosen."
            onCommit={(text) => showChain(/^\d+$/.test(text.trim()) ? Number(text) : text.trim() || null)}
          />
        </label>
        {oneWait && (
          <Chip text={`The wait of ${formatRange(oneWait)}`} onRemove={() => showChain(chainThread)} />
        )}
        <p class="verdict spread">{data && <Prose text={data.verdict} />}</p>
        <ThreadStateKey />
      </div>
      <div class="beside">
        <Grid
          label="Wait chain"
          columns={COLUMNS}
          count={steps?.length}
          row={(index) => steps?.[index]}
          empty="This thread did not wait in this range."
          isCurrent={(each) => each === step}
          onSelect={setPicked}
          onActivate={walk}
          menu={(each) => [
            [each.tid !== null && { label: "Walk from this thread", aside: "Enter", run: () => walk(each) }],
          ]}
          origin={{ route: "chain", request: question }}
          {...{ error, loading, identity }}
        />
        <aside class="details" aria-label="Details">
          {step && step.tid !== null && step.tid !== followed && (
            <div class="actions">
              <Button onClick={() => walk(step)}>Walk from thread {step.tid}</Button>
            </div>
          )}
          {step?.stack ? (
            <StackList title="Stack" frames={step.stack} />
          ) : (
            <Placeholder>No stack was recorded for this step.</Placeholder>
          )}
        </aside>
      </div>
    </div>
  );
}

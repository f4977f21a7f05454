// PerfView's stack window: one set of samples and patterns, seen in several ways.

import { useLayoutEffect, useState } from "preact/hooks";
import type { StackQuery } from "../api/parts";
import { isOverviewOnly } from "../build/query";
import { Ruler } from "../graphs/Ruler";
import { SeriesGraph } from "../graphs/SeriesGraph";
import { FilterChips } from "../grid/Filters";
import { columnTitle, formatCount, formatNumber, formatPercent, isQuantity, signed } from "../model/format";
import { fieldInRole, hasField, toggled } from "../model/table";
import { ChosenChips, WholeSetNote } from "../set/ChosenChips";
import { INITIAL, type StackSettings, type StackTab } from "../state/layout";
import { updateStacks } from "../state/navigate";
import { hasTime, isSet, layout, summary, tableScope, update } from "../state/store";
import { Button, Chip, type Choice, Select, Tabs, TextBox } from "../ui/controls";
import { openDialog } from "../ui/Dialog";
import { openMenu } from "../ui/Menu";
import { EmptyView } from "../ui/messages";
import { CallTree, findNext } from "./CallTree";
import { Flame } from "./Flame";
import { FlameChart } from "./FlameChart";
import { CallerCallee, NameTable } from "./NameTable";
import { Narrowing } from "./Narrowing";
import { PatternBar } from "./PatternBar";
import {
  type Outcome,
  type TabProps,
  dropsSamples,
  graphOf,
  hasCode,
  isNarrowedSet,
  isOfHeap,
  picked,
  sourceOf,
  sourceView,
  stackQuery,
  stackSources,
} from "./query";
import { Source } from "./Source";

const TABS: Choice<StackTab>[] = [
  { value: "by-name", label: "By name", hint: "A row for each function, the most costly first." },
  { value: "tree", label: "Call tree" },
  { value: "flame", label: "Flame graph" },
  { value: "chart", label: "Flame chart", hint: "One thread's stacks in the order of time." },
  {
    value: "caller-callee",
    label: "Caller and callee",
    hint: "One level each way from the selected function.",
  },
  { value: "callers", label: "Callers", hint: "Every path to the selected function." },
  { value: "callees", label: "Callees", hint: "Everything that the selected function calls." },
  { value: "module", label: "Modules" },
  { value: "source", label: "Source", hint: "The lines of the selected function." },
];
const WITHOUT_SOURCE = TABS.filter(({ value }) => value !== "source");
const DIFF_TABS: Choice<StackTab>[] = [
  ...WITHOUT_SOURCE,
  { value: "overweight", label: "Overweight", hint: "What grew by more than the whole did." },
];
const WITHOUT_FIND: StackTab[] = ["caller-callee", "source"];
const COMPARISONS = [
  { value: false, label: "Difference" },
  { value: true, label: "Side by side" },
];
const OPTIONAL_COLUMNS = ["exc_count", "inc_count", "fold", "fold_count", "first_ns", "last_ns", "when"];
/** Above this share of broken stacks, inclusive costs mislead. */
const BROKEN_WARNING_PERCENT = 10;

const joined = (...lists: string[]) => lists.filter(Boolean).join(";");

function Tab({ tab, ...props }: TabProps & { tab: StackTab }) {
  switch (tab) {
    case "tree":
    case "callers":
    case "callees":
      return <CallTree shape={tab} {...props} />;
    case "caller-callee":
      return <CallerCallee {...props} />;
    case "flame":
      return <Flame {...props} />;
    case "chart":
      return <FlameChart {...props} />;
    case "source":
      return <Source {...props} />;
    default:
      return <NameTable shape={tab} {...props} />;
  }
}

function Side({
  title,
  tab,
  outcome: { data },
  ...props
}: TabProps & { title?: string; tab: StackTab; outcome: Outcome }) {
  const counted = isOfHeap(props.settings) ? "Objects" : "Samples";
  const isChange = props.query.diff && tab !== "flame";
  const figure = (text: string) => (isChange ? signed(text) : text);
  return (
    <div class="stacked side">
      {title && <h3 class="side-title clipped">{title}</h3>}
      <Tab key={tab} tab={tab} {...props} />
      <footer class="status" aria-label="Totals">
        {data && (
          <>
            <span>
              {isChange ? "Change" : "Total"} <b>{figure(formatNumber(data.total_metric, data.unit))}</b>
            </span>
            <span>
              {isChange ? `Change in ${counted.toLowerCase()}` : counted}{" "}
              <b>{figure(formatCount(data.count))}</b>
            </span>
            <span
              hidden={isOfHeap(props.settings)}
              class={data.broken_percent > BROKEN_WARNING_PERCENT ? "warning" : ""}
              data-hint="The share whose stack stops short of the thread's start. Callers' costs are too low by up to this much."
            >
              Broken stacks <b>{formatPercent(data.broken_percent)}</b>
            </span>
            <Narrowing info={data} />
          </>
        )}
      </footer>
    </div>
  );
}

function CompareBuilds() {
  return (
    isOverviewOnly() && (
      <Button kind="primary" onClick={() => update({ page: "build", build: INITIAL.build })}>
        Compare their processes
      </Button>
    )
  );
}

function SourceBar({
  settings,
  events,
  isComparing,
}: {
  settings: StackSettings;
  events: string[];
  isComparing: boolean;
}) {
  const source = sourceOf(settings);
  const fields = sourceView(settings)?.fields ?? [];
  const quantities = fields.filter(
    (field) =>
      isQuantity(field) && field.unit !== "time" && field.role !== "count" && field.role !== "spread",
  );
  // A view with no stack column draws on other views, and weighs each of them in its own way.
  const takesWeight = fieldInRole(fields, "stack") !== undefined;
  const weights = [
    { value: "", label: "Default" },
    { value: "count", label: "Count" },
    ...quantities
      .filter(({ name }) => name !== "count")
      .map(({ name }) => ({ value: name, label: columnTitle(name) })),
  ];
  const { drills, where, flatten, sideBySide } = settings;
  const changeSource = (next: string) => {
    const { weight, event, where, drills, focus } = INITIAL.stacks;
    picked.value = "";
    updateStacks({ source: next, weight, event, where, drills, focus });
  };
  return (
    <div class="toolbar">
      {isComparing && (
        <Tabs
          kind="segments"
          label="Comparison"
          choices={COMPARISONS}
          value={sideBySide}
          onChange={(next) => updateStacks({ sideBySide: next })}
        />
      )}
      <Select label="Stacks of" choices={stackSources()} value={source} onChange={changeSource} />
      {takesWeight && (
        <Select
          label="Weight"
          choices={weights}
          value={settings.weight}
          onChange={(weight) => updateStacks({ weight })}
        />
      )}
      {events.length > 1 && (
        <Select
          label="Event"
          choices={[{ value: "", label: "Default" }, ...events.map((name) => ({ value: name, label: name }))]}
          value={settings.event}
          onChange={(event) => updateStacks({ event })}
        />
      )}
      {isNarrowedSet() && <ChosenChips />}
      <FilterChips where={where} onChange={(next) => updateStacks({ where: next })} />
      {drills.map(({ name, patterns: { include = "", exclude = "" } }, index) => (
        <Chip
          key={index}
          text={`Drilled into ${name}`}
          onRemove={() =>
            updateStacks({
              drills: drills.slice(0, index),
              include: joined(include, settings.include),
              exclude: joined(exclude, settings.exclude),
            })
          }
        />
      ))}
      {flatten && <Chip text="Flattened" onRemove={() => updateStacks({ flatten: false })} />}
      <span class="spread" />
      {isComparing && <CompareBuilds />}
      {hasCode(settings) && <Button onClick={() => (openDialog.value = "symbols")}>Load symbols…</Button>}
    </div>
  );
}

export function StackWindow({ isComparing }: { isComparing: boolean }) {
  const settings = layout.value.stacks;
  const [outcome, setOutcome] = useState<Outcome>({});
  const [otherOutcome, setOtherOutcome] = useState<Outcome>({});
  useLayoutEffect(() => {
    picked.value = settings.focus;
  }, [settings.focus]);

  const source = sourceOf(settings);
  const advice = sourceView(settings)?.empty;
  if (advice && stackSources().every(({ value }) => value === source))
    return (
      <div class="page centred">
        <EmptyView advice={advice} />
        {isComparing && <CompareBuilds />}
      </div>
    );

  const isDiff = isComparing && !settings.sideBySide;
  const graph = graphOf(settings);
  const hasChart = !isComparing && hasTime() && graph !== undefined;
  const tabs = (isDiff ? DIFF_TABS : hasCode(settings) ? TABS : WITHOUT_SOURCE).filter(
    ({ value }) => hasChart || value !== "chart",
  );
  const tab = tabs.some(({ value }) => value === settings.tab) ? settings.tab : "by-name";
  const query: StackQuery = { ...tableScope.value, ...stackQuery(settings) };
  const [base = "", test = ""] = summary.value.titles;
  const first = { tab, settings, outcome, onOutcome: setOutcome };
  const columnActions = OPTIONAL_COLUMNS.filter((name) => hasTime() || !name.endsWith("_ns")).map((name) => ({
    label: columnTitle(name === "when" && isSet() ? "which" : name),
    checked: settings.columns.includes(name),
    run: () =>
      updateStacks({
        columns: OPTIONAL_COLUMNS.filter((each) => toggled(settings.columns, name).includes(each)),
      }),
  }));

  return (
    <div class="page">
      <SourceBar settings={settings} events={outcome.data?.events ?? []} isComparing={isComparing} />
      {hasChart && (
        <div class="strip">
          <Ruler>{dropsSamples(settings) && "Before patterns and drills"}</Ruler>
          <SeriesGraph
            view={graph.name}
            split={hasField(graph.fields, "process") ? "process" : (graph.graph?.by ?? null)}
            top={2}
            where={settings.where}
          />
        </div>
      )}
      {isComparing && <WholeSetNote />}
      <PatternBar settings={settings} error={outcome.error} />
      <div class="toolbar tab-bar">
        <Tabs
          label="Stack views"
          choices={tabs}
          value={tab}
          onChange={(next) => updateStacks({ tab: next, focus: picked.value })}
        />
        <span class="spread" />
        {!WITHOUT_FIND.includes(tab) && (
          <TextBox
            class="find"
            label="Find"
            value={settings.find}
            placeholder="Find  /"
            hint="A regular expression. In a tree, Enter goes to the next match."
            onCommit={(find) => (find === settings.find ? findNext.value++ : updateStacks({ find }))}
          />
        )}
        <Button icon="columns" hint="Choose columns" onClick={(event) => openMenu(event, [columnActions])} />
      </div>
      <div class="beside">
        {!isComparing && <Side {...first} query={query} />}
        {isDiff && (
          <Side
            {...first}
            title={`Change from ${base} to ${test}`}
            query={{ ...query, trace: 0, diff: true }}
          />
        )}
        {isComparing && !isDiff && (
          <>
            <Side
              {...first}
              settings={{ ...settings, columns: [] }}
              title={base}
              query={{ ...query, trace: 0 }}
            />
            <Side
              tab={tab}
              settings={{ ...settings, columns: [] }}
              outcome={otherOutcome}
              onOutcome={setOtherOutcome}
              title={test}
              query={{ ...query, trace: 1 }}
            />
          </>
        )}
      </div>
    </div>
  );
}

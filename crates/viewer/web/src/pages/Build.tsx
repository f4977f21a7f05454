// Where the time of a build, or of any tree of processes, went.

import { useEffect, useState } from "preact/hooks";
import { BuildTable } from "../build/BuildTable";
import { Parallelism } from "../build/Parallelism";
import { ProcessTree } from "../build/ProcessTree";
import { pickedRow, useTotals } from "../build/query";
import { Totals } from "../build/Totals";
import { Ruler } from "../graphs/Ruler";
import { markedRange } from "../graphs/TimeSurface";
import { FilterBox, FilterChips } from "../grid/Filters";
import { RowDetails } from "../grid/RowDetails";
import { withMargin } from "../model/range";
import type { Row } from "../model/table";
import { useLeftSettings } from "../state/kept";
import { landmark, layout, summaries, summary, update, wholeRange } from "../state/store";
import { Button, Tabs } from "../ui/controls";
import { Caveat } from "../ui/messages";

const COMPARISON = {
  value: "compare",
  label: "Base against test",
  hint: "What changed between the two builds?",
};

export function Build() {
  const { build, selection, zoom } = layout.value;
  const { total } = useTotals();
  const [sought, setSought] = useState<{ row: Row } | null>(null);
  const picked = pickedRow.value;
  useEffect(() => {
    markedRange.value = picked?.range() ?? null;
  }, [picked]);
  useEffect(() => () => void (pickedRow.value = markedRange.value = null), []);

  const views = summary.value.build_views.filter(({ name }) => name !== landmark("build_overview"));
  const tabs = [
    ...(summaries.value.length > 1 ? [COMPARISON] : []),
    ...views.map(({ name, title, question }) => ({ value: name, label: title, hint: question })),
  ];
  const tab = (tabs.find(({ value }) => value === build.tab) ?? tabs[0])?.value ?? "";
  const view = views.find(({ name }) => name === tab);
  const { where } = build;
  const filter = (next: string[]) => update({ build: { ...build, where: next } });
  const { left, leave } = useLeftSettings<string[]>("build filters");
  const showTab = (next: string) => {
    if (next === tab) return;
    pickedRow.value = null;
    update({ build: { tab: next, where: left[next] ?? [] } });
    leave(tab, where);
  };
  const zoomTo = (row: Row) => {
    const range = row.range();
    if (!range) return;
    update({ zoom: withMargin(range, wholeRange.value) });
    if (row.number("pid") !== null) setSought({ row });
  };

  return (
    <div class="page build">
      <header>
        <Totals total={total} />
        {zoom && !selection && (
          <span class="muted">Figures and tables cover the whole trace, or a selection</span>
        )}
        {selection && (
          <Button
            hint="The figures and tables cover only the selected time"
            onClick={() => update({ selection: null })}
          >
            Clear the selection
          </Button>
        )}
      </header>
      <Ruler>Drag to select, scroll to zoom</Ruler>
      <Parallelism />
      <ProcessTree sought={sought} />
      <div class="toolbar tab-bar">
        <Tabs label="Build reports" choices={tabs} value={tab} onChange={showTab} />
        <span class="spread" />
        <FilterChips where={where} onChange={filter} />
        <FilterBox
          fields={view?.fields.filter(({ name }) => view.main_columns.includes(name)) ?? []}
          where={where}
          onChange={filter}
        />
      </div>
      {selection && !view && <Caveat>The builds are compared whole, whatever time is selected.</Caveat>}
      <div class="beside">
        <BuildTable key={tab} view={view} where={where} onZoom={zoomTo} />
        {picked && (
          <RowDetails row={picked} onZoom={() => zoomTo(picked)} onClose={() => (pickedRow.value = null)} />
        )}
      </div>
    </div>
  );
}

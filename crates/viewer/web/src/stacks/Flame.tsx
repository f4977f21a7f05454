import { useRef } from "preact/hooks";
import { useQuery } from "../api/useQuery";
import { formatNumber, formatPercent } from "../model/format";
import { searchFor } from "../model/patterns";
import { useKept } from "../state/kept";
import { updateStacks } from "../state/navigate";
import { summary } from "../state/store";
import { Button, Chip, Tabs } from "../ui/controls";
import { useSize } from "../ui/hooks";
import { openMenu } from "../ui/Menu";
import { Placeholder, Standing } from "../ui/messages";
import { FlameCanvas } from "./FlameCanvas";
import { nameMenu } from "./menu";
import { type TabProps, picked } from "./query";
import { useOutcome } from "./useOutcome";

const DIRECTIONS = [
  { value: false, label: "From the root" },
  {
    value: true,
    label: "Inverted",
    hint: "Start from the functions in which the cost lies, with their callers below.",
  },
];

export function Flame({ query, settings, onOutcome }: TabProps) {
  const element = useRef<HTMLDivElement>(null);
  const width = Math.ceil(useSize(element).width / 200) * 200;
  const question = { ...query, shape: settings.inverted ? ("inverted" as const) : ("tree" as const) };
  const [node, setNode] = useKept(
    `flame ${query.trace}`,
    0,
    JSON.stringify([question, summary.value.version]),
  );
  const focus = settings.focus === "ROOT" ? "" : settings.focus;
  const search = settings.find || (focus ? searchFor(focus) : undefined);
  const result = useQuery("flame", width > 0 ? { ...question, node, width, search } : null);
  const { data, asked, error } = result;
  useOutcome(result, onOutcome);

  const clearFocus = () => {
    picked.value = "";
    updateStacks({ focus: "" });
  };
  return (
    <div ref={element} class="stacked">
      <div class="toolbar">
        <Tabs
          kind="segments"
          label="Direction"
          choices={DIRECTIONS}
          value={settings.inverted}
          onChange={(inverted) => updateStacks({ inverted })}
        />
        {!settings.find && focus && <Chip text={focus} onRemove={clearFocus} />}
        {data && asked?.search && (
          <span class="muted">
            Matches hold <b>{formatNumber(data.matched, data.unit)}</b>
            {!query.diff &&
              data.total_metric !== 0 &&
              ` (${formatPercent((100 * data.matched) / Math.abs(data.total_metric))})`}
          </span>
        )}
        <span class="spread" />
        {query.diff && <span class="muted">Widths are the later trace's. Red grew, blue shrank</span>}
        <Button icon="whole" kind="quiet" disabled={node === 0} onClick={() => setNode(0)}>
          Reset zoom
        </Button>
      </div>
      <Standing hasAnswer={!!data} error={error} />
      {!data ? null : data.frames.length <= 1 ? (
        <Placeholder>No samples match the time range and patterns.</Placeholder>
      ) : (
        <FlameCanvas
          info={data}
          frames={data.frames}
          isSearching={!!asked?.search}
          onZoom={setNode}
          onSelect={(frame) => (picked.value = frame.name)}
          onMenu={(at, frame) => openMenu(at, nameMenu(frame.name))}
        />
      )}
    </div>
  );
}

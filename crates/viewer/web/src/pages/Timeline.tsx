import { useLayoutEffect, useRef } from "preact/hooks";
import { Ruler } from "../graphs/Ruler";
import { ViewPanel } from "../panels/ViewPanel";
import { WholeSetNote } from "../set/ChosenChips";
import { panels } from "../state/navigate";
import { hasTime, viewNamed } from "../state/store";
import { Placeholder } from "../ui/messages";

export function Timeline() {
  const element = useRef<HTMLDivElement>(null);
  const first = panels.value[0]?.view;
  useLayoutEffect(() => element.current?.scrollTo({ top: 0 }), [first]);
  return (
    <div ref={element} class="page timeline">
      <WholeSetNote />
      {hasTime() && <Ruler>Drag to select, scroll to zoom</Ruler>}
      {panels.value.map((panel, index) => {
        const view = viewNamed(panel.view);
        return view && <ViewPanel key={panel.view} view={view} panel={panel} isFirst={index === 0} />;
      })}
      {panels.value.length === 0 && <Placeholder>Choose a view from the list to add it here.</Placeholder>}
    </div>
  );
}

import { FilterChips } from "../grid/Filters";
import { plural } from "../model/format";
import { layout } from "../state/store";
import { Chip } from "../ui/controls";
import { updateSet } from "./query";

/** What narrows a set to some of its traces. */
export function ChosenChips() {
  const { where, ticked } = layout.value.set;
  return (
    <>
      <FilterChips where={where} onChange={(next) => updateSet({ where: next })} />
      {ticked.length > 0 && (
        <Chip text={`${plural(ticked.length, "trace")} ticked`} onRemove={() => updateSet({ ticked: [] })} />
      )}
    </>
  );
}

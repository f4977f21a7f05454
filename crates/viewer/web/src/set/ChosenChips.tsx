import { FilterChips } from "../grid/Filters";
import { plural } from "../model/format";
import { isSet, layout } from "../state/store";
import { Chip } from "../ui/controls";
import { Caveat } from "../ui/messages";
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

/** For a page that those choices do not narrow. */
export function WholeSetNote() {
  const { where, ticked } = layout.value.set;
  const isNarrowed = isSet() && where.length + ticked.length > 0;
  return isNarrowed ? <Caveat>This covers the whole set, whichever traces were chosen.</Caveat> : null;
}

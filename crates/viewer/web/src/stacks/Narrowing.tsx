import type { StackInfo } from "../api/parts";

/** The conditions that the server added, so that it summed only rows that add up. */
export function Narrowing({ info }: { info?: StackInfo }) {
  if (!info || info.narrowed_to.length === 0) return null;
  return (
    <span
      class="clipped"
      data-hint="The other rows measure something else, so they are left out of the sums. Filter to them to see them."
    >
      Only rows where <b>{info.narrowed_to.join(" and ")}</b>
    </span>
  );
}

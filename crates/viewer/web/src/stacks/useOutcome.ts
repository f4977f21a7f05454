import { useLayoutEffect } from "preact/hooks";
import type { Outcome, TabProps } from "./query";

export function useOutcome({ data, error }: Outcome, onOutcome: TabProps["onOutcome"]): void {
  useLayoutEffect(() => onOutcome({ data, error }), [data, error, onOutcome]);
}

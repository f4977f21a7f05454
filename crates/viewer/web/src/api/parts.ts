// Names for the parts that several of the generated types share.

import type { RowsRequest, Scope, StackRequest, StackTable, Table } from "./types";

/** Limits a query to the rows under one pivot node. */
export type PivotNode = Pick<RowsRequest, "by" | "path">;
/** Which samples, and under which patterns. Each tab of the stack window adds its own shape and focus. */
export type StackQuery = Scope & Omit<StackRequest, "shape" | "focus">;
/** What every answer about stacks says of its samples. */
export type StackInfo = Omit<StackTable, keyof Table>;

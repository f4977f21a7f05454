// The viewer's data routes. Internal: they change with the program. Each is POST api/NAME (relative to the page,
// whose path holds the token) with a JSON body. A failure is a status of 400 or more with an ApiError.
// Aborting a request cancels its work.

export type Unit = "identifier" | "count" | "time" | "duration" | "bytes" | "percent"; // time and duration are ns
export interface Field {
  name: string;
  description: string;
  kind: "number" | "bool" | "address" | "text" | "json" | "stack";
  unit: Unit | null;
}
export type Cell =
  null | boolean | number | string | string[] /* a stack, outermost first */ | { [field: string]: unknown };
export interface Table {
  fields: Field[];
  rows: Cell[][];
  total: number;
}
export interface ApiError {
  error: string;
  pattern?: { list: string; column: number };
}
export interface Page {
  offset?: number;
  limit?: number;
  sort?: { column: string; descending: boolean };
}

/** Which rows. `trace` is 1 for the second of two traces opened with --compare. Conditions are ANDed, and are
 * written `COLUMN OP VALUE` with OP one of = != < <= > >= ~ !~ (regular expression) contains; a leading `not ` negates. */
export interface Scope {
  trace?: number;
  from_ns?: number;
  to_ns?: number;
  processes?: string[] /* pids or names */;
  where?: string[];
}

/** `traces` are conditions on a set's traces, and `where` on the answer's rows. */
export type SetScope = Pick<Scope, "trace" | "where"> & { traces: string[] };

export interface Advice {
  why: string;
  remedy: string;
  commands: string[];
}
export interface View {
  name: string;
  title: string;
  question: string;
  group: string;
  rows: number;
  /** Whether `rows` is only a bound, as counting would be slow. */
  is_estimate: boolean;
  empty: Advice | null;
  caveats: Advice[];
  has_stacks: boolean; // whether stacks were really recorded
  fields: Field[];
  main_columns: string[];
  default_by: string[];
  default_measures: string[];
  graph: { kind: "area" | "line" | "lanes" | "marks"; by: string | null } | null; // area and line: `timeline`; lanes: `lanes`; marks: `rows`
}
export type BuildView = Pick<View, "name" | "title" | "question" | "main_columns" | "fields">;
/** A `count` above 1 stands for processes too short to draw apart, named after the longest. */
export interface ProcessBar {
  from_ns: number;
  to_ns: number;
  name: string;
  pid: number | null;
  count: number;
  on_chain: boolean;
  detail?: string; // the end of the arguments, for wide bars
}
export interface Link {
  page: "view" | "stacks" | "chain" | "overview" | "build";
  view?: string;
  process?: string;
  tid?: number;
  from_ns?: number;
  to_ns?: number;
  focus?: string;
}
export interface Finding {
  kind: string;
  severity: "problem" | "note";
  title: string;
  evidence: string;
  command: string;
  link: Link;
}

export interface Patterns {
  group?: string[] /* lists, applied as one */;
  fold?: string;
  include?: string;
  exclude?: string;
  fold_percent?: number;
}
export interface StackQuery extends Scope {
  source?: string /* a view with stacks, or thread_time; default samples */;
  weight?: string;
  event?: string;
  patterns?: Patterns;
  flatten?: boolean;
  drills?: { patterns: Patterns; name: string; only_exclusive: boolean }[]; // the patterns under which the row had that name
  diff?: boolean; // trace 1 less trace 0
}
export interface Tree {
  tree: "tree" | "callers" | "callees" | "inverted" /* from the leaves */;
  focus?: string;
}
/** Stack tables have: name exc inc exc_percent inc_percent exc_count inc_count fold fold_count first_ns last_ns, and `when` or for a set `which`. */
export interface StackInfo {
  unit: Unit;
  total_metric: number;
  count: number;
  broken_percent: number;
  events: string[];
  when_range: [number, number];
}

export interface Routes {
  summary: [
    { trace?: number },
    {
      titles: string[]; // one for each open trace
      machine: {
        name: string | null;
        os: string | null;
        arch: string | null;
        cpus: number | null;
        memory_bytes: number | null;
      };
      source: string;
      command: string | null;
      origin_unix_ms: number | null;
      duration_ns: number;
      records: number;
      lost_events: number;
      diagnostics: {
        name: string;
        severity: "info" | "warning" | "loss";
        count: number;
        message: string;
        remedy: string | null;
        start_ns: number | null;
        end_ns: number | null;
      }[];
      views: View[];
      main_source: string; // the view whose stacks show first
      build_views: BuildView[]; // for `rows` and `export`; `processes` chooses the roots of the build
      presets: { name: string; description: string }[];
      saved: { layout: string; notes: string } | null; // from an earlier `save`
    },
  ];
  findings: [Scope, Finding[]];
  /** `view` may also be "all_events": the rows of every table in time order, as time_ns process pid tid cpu provider event fields stack.
   * Where a view has `fields`, any member of it may be used as a column, here and in conditions, keys and measures. */
  rows: [Scope & Page & { view: string; columns?: string[] }, Table];
  /** The children of one pivot node; `path` holds the keys from the top down to it. A stack column takes one level for each frame.
   * Measures are count, sum(COL), min(COL), max(COL), mean(COL), p50(COL), p99(COL) and so on; sort.column is a measure or "name".
   * A row that is not expandable has only plain rows under it: ask `rows` with the same `by` and its `path`. */
  pivot: [
    Scope & Page & { view: string; by: string[]; measures: string[]; path: string[] },
    {
      measures: Field[];
      total: number;
      totals: Cell[];
      rows: {
        key: string;
        label: Cell;
        column: string;
        condition: string;
        expandable: boolean;
        values: Cell[];
      }[];
    },
  ];
  // `rows`, `timeline` and `lanes` also take { by: string[]; path: string[] }, to cover only a pivot node: use it to highlight a selection.
  /** The largest `top` series by `split`, then "other". `label` says what the values are, such as "CPUs busy" or "bytes per second".
   * A line has null where there is no reading. */
  timeline: [
    Scope & { view: string; buckets: number; split?: string | null; top?: number },
    {
      from_ns: number;
      to_ns: number;
      label: string;
      unit: Unit;
      series: { name: string; condition: string | null; values: (number | null)[] }[];
    },
  ];
  /** A lane for each value of `split` (the busiest `limit` from `offset`), with neighbours merged at a resolution of `width` pixels.
   * A segment is [start_ns, end_ns, index in labels]. slices by cpu are labelled with processes; cpu_precise by tid with running, ready or waiting. */
  lanes: [
    Scope & { view: string; width: number; split: string; offset?: number; limit?: number },
    {
      total: number;
      labels: string[];
      lanes: { name: string; condition: string; segments: [number, number, number][] }[];
    },
  ];
  build_parallelism: [Scope & { buckets: number }, Routes["timeline"][1]];
  /** The descendants of a process are packed in the rows beneath it. */
  build_bars: [
    Scope & { width: number; offset: number; limit: number },
    { total_rows: number; rows: ProcessBar[][] },
  ];
  /** Trace 0 against trace 1. */
  build_compare: [Scope & Page, Table];
  /** A row for each value of the label `by`: that label, traces inc spread exc inc_percent. */
  fleet_trend: [SetScope & Page & { by: string; focus?: string }, Table];
  /** trace host build date name cost usual */
  fleet_outliers: [SetScope & Page, Table];
  /** name base test change change_percent noise significant. `base` and `test` are conditions on the traces. */
  fleet_difference: [SetScope & Page & { base: string[]; test: string[] }, Table];
  /** type count bytes retained_bytes retained_percent */
  heap_types: [Scope & Page, Table];
  /** `object` is a number, an address or a type. `role` is owner, object, referrer or referent. */
  heap_object: [Scope & Page & { object: string }, Table];
  /** A `list` replaces the usual rules, which are the answer. */
  heap_priorities: [{ list?: string }, { default: string }];
  preset: [Scope & { name: string }, { rules: string }];
  /** caller-callee adds `role`; line adds `file` and `line`; in a diff by-name adds base_exc test_exc base_inc test_inc. `search` is a regular expression. */
  stack_table: [
    StackQuery &
      Page & {
        view: "by-name" | "module" | "line" | "caller-callee" | "overweight";
        focus?: string;
        search?: string;
      },
    StackInfo & Table,
  ];
  /** The visible rows of a tree, given the open nodes; adds `node`, `depth` and `expandable`. Node 0 is the top, and ids hold for one query.
   * `hot` also opens the hottest path below that node; `find` also opens the way to the next match after `after`, and gives its row. */
  stack_tree: [
    StackQuery & Tree & Page & { open: number[]; hot?: number; find?: { pattern: string; after?: number } },
    StackInfo & Table & { open: number[]; found: { node: number; row: number } | null },
  ];
  /** The callers of `node` and its subtree, without what is under a pixel. x and width are shares of `node`. */
  flame: [
    StackQuery & Tree & { node: number; width: number; search?: string },
    StackInfo & {
      matched: number;
      frames: {
        node: number;
        depth: number;
        x: number;
        width: number;
        name: string;
        inc: number;
        exc: number;
        matches: boolean;
        change: number | null; /* in a diff: of inc */
      }[];
    },
  ];
  source: [
    StackQuery & { focus: string },
    StackInfo & {
      files: {
        file: string;
        origin: string | null;
        matches: boolean | null;
        tried: string[];
        lines: { line: number; text: string | null; exc: number | null; inc: number | null }[];
      }[];
    },
  ];
  /** Looks up symbols again, and answers when it is done; poll `progress` meanwhile. */
  load_symbols: [
    { trace?: number; microsoft: boolean; symbol_path: string },
    Table /* module path samples frames named_frames symbol_file tried */,
  ];
  progress: [Record<string, never>, { stage: string; done: number; total: number }];
  /** Rows in tree order. A `thread` row says who was waited for; the others say how its parent thread spent that time. */
  chain: [
    Scope & { tid?: number },
    {
      verdict: string;
      steps: {
        depth: number;
        kind: "thread" | "running" | "ready" | "blocked" | "unknown";
        what: string;
        process: string | null;
        pid: number | null;
        tid: number | null;
        duration_ns: number;
        percent: number;
        stack: string[] | null;
      }[];
    },
  ];
  /** Tables and columns for completion are the views and their fields. */
  sql: [Scope & { query: string } & Page, Table];
  /** These answer with a file. export takes the body of `rows`, or with `measures` a flat pivot, and gives CSV. save gives a .twl. */
  export: [Scope & { view: string; by?: string[]; measures?: string[]; columns?: string[] }, Blob];
  save: [{ trace?: number; layout: string; notes: string }, Blob];
}

/** `convert -o report.html` inlines the same script and style, with this as JSON in <script type="application/json" id="report">.
 * The page then makes no request, and shows the overview, the findings and the flame graph (which zooms and searches on its own). */
export interface Report {
  summary: Routes["summary"][1];
  findings: Finding[];
  cpu: Routes["timeline"][1];
  processes: Table;
  flame: Routes["flame"][1];
}

// Generated from the Rust types by src/routes/typescript.rs. Do not edit.

export type Advice = { why: string,
/**
 * A sentence that holds the commands.
 */
remedy: string, commands: Array<string>, };

export type AnnotatedLine = { line: number, text: string | null, exc: number | null, inc: number | null, };

/**
 * The body of an answer whose status is 400 or more.
 */
export type ApiError = { error: string, pattern: PatternFault | null, };

/**
 * A process, or the longest of several that are too short to draw apart.
 */
export type Bar = { from_ns: number, to_ns: number, name: string, pid: number | null, count: number, on_chain: boolean,
/**
 * The end of its arguments, which is where compilers have their files.
 */
detail?: string, };

export type Bars = { total_rows: number, rows: Array<Array<Bar>>, };

export type Branch = { key: string, label: Cell, column: string, condition: string,
/**
 * If not, it has only plain rows under it.
 */
expandable: boolean, values: Array<Cell>, };

/**
 * The children of one node.
 */
export type Branches = {
/**
 * Each is named as it was asked for.
 */
measures: Array<Field>, total: number, totals: Array<Cell>, rows: Array<Branch>, };

/**
 * From the first trace's build to the second's.
 */
export type BuildChanges = unknown;

/**
 * A stack is its names, outermost first. A whole number that JavaScript would round is its digits, as text.
 */
export type Cell = null | boolean | number | string | string[] | { [field: string]: unknown };

export type ChainAnswer = { verdict: string,
/**
 * The time that was walked.
 */
from_ns: number, to_ns: number,
/**
 * The row that the verdict tells of.
 */
culprit: number | null,
/**
 * In tree order. A row of the kind `thread` says who was waited for; the others, how its parent spent that time.
 */
steps: Table, };

export type ChainRequest = {
/**
 * A tid, or a thread's name.
 */
thread?: string,
/**
 * Only the wait that was in progress then.
 */
at_ns?: number, };

export type ChartBox = { depth: number, from_ns: number, to_ns: number,
/**
 * A position in `names`. A wait has none.
 */
name: number | null,
/**
 * What its rows hold within the selected time.
 */
samples: number, running_ns: number, waiting_ns: number, };

export type ChartRequest = {
/**
 * A tid or a name; by default the busiest.
 */
thread?: string, width: number, };

export type ChartThread = {
/**
 * What asks for it: its tid, or else its name.
 */
key: string, title: string, cpu_ns: number, };

export type DifferenceRequest = { traces: Array<string>, base: Array<string>, test: Array<string>, };

export type Drawing = {
/**
 * In pixels, or in steps.
 */
width: number, };

/**
 * Keeps only the samples of one row. They get their whole stacks back, to be grouped afresh.
 */
export type Drill = {
/**
 * The patterns under which the row has its name.
 */
patterns: Partial<Patterns>, name: string, only_exclusive: boolean, };

/**
 * Its other members are those of the table's own request.
 */
export type ExportRequest = { route: TableRoute,
/**
 * The columns that are on screen.
 */
shown: Array<string>, };

export type Field = { name: string, description: string, kind: FieldKind, unit: Unit | null, role: Role | null, };

export type FieldKind = "number" | "bool" | "address" | "text" | "json" | "stack" | "mixed";

export type Find = { pattern: string, after?: number, };

export type Finding = { kind: string, severity: FindingSeverity, title: string, evidence: string,
/**
 * The time that a fix would save, where that can be told.
 */
cost_ns: number | null,
/**
 * That as a share of the time that the user waited, or of a profile's whole.
 */
percent: number | null,
/**
 * Both in words.
 */
cost: string | null, next_step: string,
/**
 * As it would be typed into a shell.
 */
command: string, link: Link, };

export type FindingSeverity = "note" | "problem";

export type FlameAnswer = { unit: Unit, total_metric: number, count: number, broken_percent: number,
/**
 * The sampling event that is shown, then the others.
 */
events: Array<string>,
/**
 * The conditions that it took to leave only rows that add up.
 */
narrowed_to: Array<string>, when_range: [number, number],
/**
 * The callers of the node that fills the graph, that node, and what is wide enough of its subtree.
 */
frames: Array<FlameFrame>,
/**
 * The cost under that node that matches the search.
 */
matched: number, };

export type FlameChart = {
/**
 * The busiest first.
 */
threads: Array<ChartThread>,
/**
 * The one that is drawn.
 */
thread: ChartThread | null, names: Array<string>, frames: Array<ChartBox>, spans: Array<ChartBox>, };

export type FlameFrame = { node: number, depth: number,
/**
 * Its left edge and its width, as shares of the node that fills the graph.
 */
x: number, width: number, name: string,
/**
 * Whether it says where the code ran: the root, a process, a thread or `BROKEN`.
 */
is_context: boolean, inc: number, exc: number, matches: boolean,
/**
 * In a diff, by how much `inc` grew.
 */
change: number | null, };

export type FlameRequest = {
/**
 * The node that fills the graph.
 */
node: number, width: number, search?: string,
/**
 * A view; by default the main one.
 */
source?: string, weight?: string, event?: string, patterns?: Partial<Patterns>, drills?: Array<Drill>, flatten?: boolean, interpreter?: boolean,
/**
 * The second trace less the first.
 */
diff?: boolean, shape?: Shape, focus?: string, };

export type Found = { node: number, row: number, };

/**
 * What the frames of its stacks are.
 */
export type Frames = "code" | "types" | "names";

export type Graph = { kind: GraphKind, by: string | null,
/**
 * For lanes: the label of the last part of a row, where that is drawn apart.
 */
tail: string | null, };

export type GraphKind = "area" | "line" | "lanes" | "marks";

/**
 * A flat list of groups.
 */
export type GroupsRequest = { view: string, by: Array<string>, measures: Array<string>, };

export type Growth = { stage: Stage, has_grown: boolean, };

export type HeapTypes = unknown;

/**
 * Each is the name of a view.
 */
export type Landmarks = { processes: string, marks: string, counters: string,
/**
 * Records of every kind.
 */
records: string, samples: string, sampled_cpu: string, scheduled_cpu: string, waits: string, thread_states: string, locks: string, lock_holders: string, heap_by_owner: string, heap_by_dominator: string, set_costs: string, build_overview: string, build_serial: string, build_steps: string, };

export type Lane = { name: string,
/**
 * Its value, if that is a number.
 */
id: number | null, condition: string,
/**
 * Each with its start, its end and its position in `labels`.
 */
segments: Array<[number, number, number]>, };

/**
 * What the rows say of a part of a lane. They count whole, also where they reach beyond it.
 */
export type LaneRows = { count: number, total_ns: number,
/**
 * The start and the end of the longest.
 */
longest: [number, number] | null, };

/**
 * The conditions choose the lane, and the range the part of it.
 */
export type LaneRowsRequest = { label: string, view: string,
/**
 * A stack column takes one level for each frame.
 */
by?: Array<string>,
/**
 * The keys of the groups from the top down.
 */
path?: Array<string>, };

export type Lanes = {
/**
 * The column whose values the lanes stand for.
 */
by: string, total: number, labels: Array<string>, lanes: Array<Lane>, };

export type LanesRequest = {
/**
 * Neighbours are merged at this many pixels.
 */
width: number, view: string,
/**
 * A stack column takes one level for each frame.
 */
by?: Array<string>,
/**
 * The keys of the groups from the top down.
 */
path?: Array<string>, };

/**
 * The part of a summary that is quick to give.
 */
export type Latest = { version: number, source: string, machine: Machine, command: string | null, notes: string | null, origin_unix_ns: number | null,
/**
 * Where a trimmed trace begins; `duration_ns` still counts from the origin.
 */
start_ns: number, duration_ns: number, records: number, lost_events: number, enabled: Array<string> | null, sample_interval_ns: number | null, };

/**
 * Where the viewer shows more.
 */
export type Link = { page: LinkedPage, view: string | null, pid: number | null, tid: number | null,
/**
 * A frame, an object, or the condition that chooses a lock.
 */
focus: string | null,
/**
 * Its start and its end.
 */
range: [number, number] | null, };

export type LinkedPage = "overview" | "view" | "stacks" | "chain" | "locks" | "heap" | "build";

export type Machine = { name: string | null,
/**
 * The system and its version, such as `Windows 10.0.19045` or `Linux 6.1.0`.
 */
os: string | null, arch: string | null, cpus: number | null, memory_bytes: number | null, };

export type NotesRequest = {
/**
 * It tells one page from another.
 */
page: string,
/**
 * It rises with each text of a page.
 */
number: number,
/**
 * The notes that the page began with.
 */
loaded: string, text: string, };

/**
 * For a route whose request has no members of its own.
 */
export type Nothing = unknown;

export type ObjectRequest = {
/**
 * A number, an address or a type.
 */
object: string, };

export type OutlierRequest = { traces: Array<string>, };

export type Page = { offset?: number, limit?: number, sort?: Sort, };

export type PatternFault = { list: string, column: number, };

/**
 * PerfView's GroupPats, FoldPats, IncPats, ExcPats and Fold%.
 */
export type Patterns = {
/**
 * Lists of rules, applied as one. Each may begin with a `[comment]`.
 */
group: Array<string>, fold: string, include: string, exclude: string, fold_percent: number, };

/**
 * In each step, the greatest mean of all series together over a part of it.
 */
export type Peaks = {
/**
 * The length of those parts.
 */
over_ns: number, values: Array<number>, };

/**
 * `sort.column` is one of the measures; any other name sorts by the labels.
 */
export type PivotRequest = { measures: Array<string>, view: string,
/**
 * A stack column takes one level for each frame.
 */
by?: Array<string>,
/**
 * The keys of the groups from the top down.
 */
path?: Array<string>, };

export type Preset = { name: string, description: string, };

export type PresetRequest = { name: string, };

export type PresetRules = { rules: string, };

/**
 * This is in the JSON of `tracewell info` too.
 */
export type Problem = { name: string, severity: "info" | "warning" | "loss", count: number, message: string, remedy: string | null, start_ns: number | null, end_ns: number | null, };

export type ProcessCost = { name: string | null, pid: number | null, cpu_ns: number | null, command_line: string | null, };

export type Progress = { stage: string, done: number, total: number, };

/**
 * The JSON in `<script type="application/json" id="report">`. The page then makes no request.
 */
export type Report = { title: string, machine: Machine, command: string | null, notes: string | null, origin_unix_ns: number | null, duration_ns: number, records: number, lost_events: number, diagnostics: Array<Problem>, findings: Array<ReportedFinding>, cpu: Timeline, processes: Array<ProcessCost>, unit: Unit, total_metric: number, frames: Array<FlameFrame>, set: SetReport | null, };

export type ReportedFinding = { severity: FindingSeverity, title: string, evidence: string, cost: string | null, next_step: string, command: string, };

/**
 * The part that a column plays in its row. A table has at most one column in each role.
 */
export type Role = "start" | "end" | "length" | "end_of_interval" | "spread" | "weight" | "reading" | "count" | "stack" | "thread" | "process" | "sample_kind" | "idle" | "event_fields" | "action" | "object_type" | "large_object" | "scenario" | "depth" | "summed_rows" | "summed_period" | "summed_tail";

export type RowsRequest = { columns?: Array<string>, view: string,
/**
 * A stack column takes one level for each frame.
 */
by?: Array<string>,
/**
 * The keys of the groups from the top down.
 */
path?: Array<string>, };

export type SaveRequest = { layout: string, notes: string, };

/**
 * Which rows.
 */
export type Scope = {
/**
 * 1 for the second of two traces that are compared.
 */
trace?: number, from_ns?: number, to_ns?: number,
/**
 * Pids or names.
 */
processes?: Array<string>,
/**
 * In a comparison: the trace whose pids those are. They then stand for their names, which a trace may lack.
 */
pids_of?: number,
/**
 * Each `COLUMN OP VALUE`, as on the command line. A leading `not ` negates one.
 */
where?: Array<string>,
/**
 * For heap snapshots: rules for choosing owners, which go before the usual ones.
 */
priorities?: string, };

export type Series = { name: string,
/**
 * For filtering to its rows; none for the rest together.
 */
condition: string | null,
/**
 * The mean in each step. A line has none where no reading was taken and none is known to hold.
 */
values: Array<number | null>,
/**
 * For a line, in each step that has readings: how many, the lowest and the highest.
 */
readings: Array<[number, number, number] | null>, };

/**
 * What the traces of a set show together.
 */
export type SetReport = { traces: number,
/**
 * The first label that tells some of them from others, and the whole cost for each of its values.
 */
by: string, trend: Table, outliers: Table,
/**
 * Those above the noise, from the last value but one to the last, if each has several traces.
 */
changes: Table | null, };

export type Shape = "by-name" | "tree" | "inverted" | "callers" | "callees" | "caller-callee" | "module" | "line" | "overweight";

export type Sort = { column: string, descending: boolean, };

export type SourceAnswer = { files: Array<SourceFile>, unit: Unit, total_metric: number, count: number, broken_percent: number,
/**
 * The sampling event that is shown, then the others.
 */
events: Array<string>,
/**
 * The conditions that it took to leave only rows that add up.
 */
narrowed_to: Array<string>, when_range: [number, number], };

export type SourceFile = { function: string,
/**
 * As the compiler saw it.
 */
file: string,
/**
 * Where it was found, if it was.
 */
origin: string | null,
/**
 * Whether it is the version that was compiled, where that can be told.
 */
matches: boolean | null, tried: Array<string>, lines: Array<AnnotatedLine>, };

export type SqlRequest = { query: string, };

export type StackRequest = {
/**
 * A view; by default the main one.
 */
source?: string, weight?: string, event?: string, patterns?: Partial<Patterns>, drills?: Array<Drill>, flatten?: boolean, interpreter?: boolean,
/**
 * The second trace less the first.
 */
diff?: boolean, shape?: Shape, focus?: string, };

export type StackTable = { unit: Unit, total_metric: number, count: number, broken_percent: number,
/**
 * The sampling event that is shown, then the others.
 */
events: Array<string>,
/**
 * The conditions that it took to leave only rows that add up.
 */
narrowed_to: Array<string>, when_range: [number, number], fields: Array<Field>, rows: Array<Array<Cell>>,
/**
 * How many rows there are on all pages.
 */
total: number, };

export type StackTableRequest = {
/**
 * A text in the names, or a regular expression for them.
 */
search?: string,
/**
 * A view; by default the main one.
 */
source?: string, weight?: string, event?: string, patterns?: Partial<Patterns>, drills?: Array<Drill>, flatten?: boolean, interpreter?: boolean,
/**
 * The second trace less the first.
 */
diff?: boolean, shape?: Shape, focus?: string, };

/**
 * The rows that show. They also have `node`, `depth` and `expandable`.
 */
export type StackTree = { open: Array<number>, found: Found | null, unit: Unit, total_metric: number, count: number, broken_percent: number,
/**
 * The sampling event that is shown, then the others.
 */
events: Array<string>,
/**
 * The conditions that it took to leave only rows that add up.
 */
narrowed_to: Array<string>, when_range: [number, number], fields: Array<Field>, rows: Array<Array<Cell>>,
/**
 * How many rows there are on all pages.
 */
total: number, };

export type Stage = "recording" | "stopped" | "over";

export type Summary = {
/**
 * False for a heap snapshot, and for a profile of totals even if it says how long it took.
 */
has_times: boolean,
/**
 * One for each open trace.
 */
titles: Array<string>, diagnostics: Array<Problem>, views: Array<View>,
/**
 * Their `processes` choose the roots of the build.
 */
build_views: Array<TableView>,
/**
 * Every record, as an event.
 */
records_view: TableView, landmarks: Landmarks,
/**
 * The view whose stacks show first.
 */
main_source: string, presets: Array<Preset>,
/**
 * From an earlier `save`.
 */
layout: string | null, has_source_lines: boolean,
/**
 * It rises whenever earlier answers no longer hold.
 */
version: number,
/**
 * Whether it was opened as a running recording.
 */
is_live: boolean, source: string, machine: Machine, command: string | null, notes: string | null, origin_unix_ns: number | null,
/**
 * Where a trimmed trace begins; `duration_ns` still counts from the origin.
 */
start_ns: number, duration_ns: number, records: number, lost_events: number, enabled: Array<string> | null, sample_interval_ns: number | null, };

/**
 * It is answered when the search is done. Poll `progress` meanwhile.
 */
export type SymbolRequest = { microsoft: boolean, symbol_path: string, };

export type Table = { fields: Array<Field>, rows: Array<Array<Cell>>,
/**
 * How many rows there are on all pages.
 */
total: number, };

export type TableRoute = "rows" | "pivot" | "groups" | "sql" | "chain" | "stack_table" | "stack_tree" | "build_compare" | "fleet_trend" | "fleet_outliers" | "fleet_difference" | "heap_types" | "heap_object";

/**
 * What a table of a view needs.
 */
export type TableView = { name: string, title: string, question: string, fields: Array<Field>, main_columns: Array<string>,
/**
 * Whether a choice of processes narrows it, and whether one of time does.
 */
takes_processes: boolean, takes_time: boolean,
/**
 * What to know of its figures when a range of time is chosen.
 */
note_on_range: string | null, };

export type Timeline = { from_ns: number, to_ns: number,
/**
 * What the values are, such as "CPUs busy".
 */
label: string, unit: Unit, series: Array<Series>,
/**
 * For an area whose steps are so long that their means could hide something.
 */
peaks: Peaks | null, };

export type TimelineRequest = {
/**
 * How many steps.
 */
width: number, split?: string | null,
/**
 * So many of the largest series come first, then the rest as one.
 */
top?: number | null, view: string,
/**
 * A stack column takes one level for each frame.
 */
by?: Array<string>,
/**
 * The keys of the groups from the top down.
 */
path?: Array<string>, };

/**
 * Node 0 is the top, and the numbers of nodes hold for one query.
 */
export type TreeRequest = { open: Array<number>,
/**
 * Also opens the hottest path below this node.
 */
hot?: number,
/**
 * Also opens the way to the next match.
 */
find?: Find,
/**
 * A view; by default the main one.
 */
source?: string, weight?: string, event?: string, patterns?: Partial<Patterns>, drills?: Array<Drill>, flatten?: boolean, interpreter?: boolean,
/**
 * The second trace less the first.
 */
diff?: boolean, shape?: Shape, focus?: string, };

export type TrendRequest = { traces: Array<string>, by: string, focus?: string, };

export type TypedCommand = { text: string, };

export type Unit = "identifier" | "count" | "time" | "duration" | "bytes" | "percent";

export type View = { group: string, rows: number,
/**
 * `rows` is only a guess, since counting would be slow.
 */
is_estimate: boolean, empty: Advice | null, caveats: Array<Advice>,
/**
 * Whether its rows were really recorded with stacks.
 */
has_stacks: boolean,
/**
 * Whether the stack window lists it as a source.
 */
offers_stacks: boolean, frames: Frames,
/**
 * The view whose graph shows when the cost of its stacks fell.
 */
stack_graph: string,
/**
 * The levels of its tree of groups.
 */
default_by: Array<string>, default_measures: Array<string>,
/**
 * Columns whose different values mark rows that do not add up.
 */
unlike: Array<string>, graph: Graph | null, name: string, title: string, question: string, fields: Array<Field>, main_columns: Array<string>,
/**
 * Whether a choice of processes narrows it, and whether one of time does.
 */
takes_processes: boolean, takes_time: boolean,
/**
 * What to know of its figures when a range of time is chosen.
 */
note_on_range: string | null, };

export interface Routes {
  summary: [Scope & Page & Nothing, Summary];
  findings: [Scope & Page & Nothing, Array<Finding>];
  chain: [Scope & Page & ChainRequest, ChainAnswer];
  load_symbols: [Scope & Page & SymbolRequest, Table];
  progress: [Scope & Page & Nothing, Progress];
  notes: [Scope & Page & NotesRequest, Array<string>];
  await_growth: [Scope & Page & Nothing, Growth];
  open_latest: [Scope & Page & Nothing, Latest];
  rows: [Scope & Page & RowsRequest, Table];
  pivot: [Scope & Page & PivotRequest, Branches];
  groups: [Scope & Page & GroupsRequest, Table];
  timeline: [Scope & Page & TimelineRequest, Timeline];
  lanes: [Scope & Page & LanesRequest, Lanes];
  lane_rows: [Scope & Page & LaneRowsRequest, LaneRows];
  sql: [Scope & Page & SqlRequest, Table];
  build_parallelism: [Scope & Page & Drawing, Timeline];
  build_bars: [Scope & Page & Drawing, Bars];
  build_compare: [Scope & Page & BuildChanges, Table];
  fleet_trend: [Scope & Page & TrendRequest, Table];
  fleet_outliers: [Scope & Page & OutlierRequest, Table];
  fleet_difference: [Scope & Page & DifferenceRequest, Table];
  heap_types: [Scope & Page & HeapTypes, Table];
  heap_object: [Scope & Page & ObjectRequest, Table];
  preset: [Scope & Page & PresetRequest, PresetRules];
  stack_table: [Scope & Page & StackTableRequest, StackTable];
  stack_tree: [Scope & Page & TreeRequest, StackTree];
  flame: [Scope & Page & FlameRequest, FlameAnswer];
  flame_chart: [Scope & Page & ChartRequest, FlameChart];
  source: [Scope & Page & StackRequest, SourceAnswer];
  command: [Scope & Page & ExportRequest, TypedCommand];
  export: [Scope & Page & ExportRequest, Blob];
  save: [Scope & Page & SaveRequest, Blob];
}

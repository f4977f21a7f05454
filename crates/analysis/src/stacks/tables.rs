//! The stack views as rows.

use tracewell_query::{Role, Rows, Unit};
use tracewell_stacks::{FrameKind, FrameName, NameRow, Node, When, when_of_names};

use super::view::{choose_name, find_name};
use super::{SourceLine, StackView, Stacks};
use crate::Result;
use crate::share::rounded_percent;

/// Rows by source line, and the line that each stands for.
pub struct Lines<'a> {
    pub rows: Rows,
    pub sources: Vec<Option<&'a SourceLine>>,
}

impl StackView {
    pub(super) fn table(&self, lines: &[NameRow]) -> Rows {
        let total = self.tree.total.metric.abs();
        let percent = |metric: f64| (total > 0.0).then(|| rounded_percent(metric, total));
        let rows = || lines.iter();
        let time = |line: &NameRow, time_ns| (!line.inc.is_none()).then_some(time_ns);
        Rows::default()
            .with(
                "name",
                "The function, group, thread or process.",
                rows().map(|line| Some(self.tree.name(line.name))),
            )
            .with_numbers(
                "exc",
                self.unit,
                "The cost in it, without its callees.",
                rows().map(|line| Some(line.exc.metric)),
            )
            .with_numbers(
                "inc",
                self.unit,
                "The cost in it and its callees.",
                rows().map(|line| Some(line.inc.metric)),
            )
            .with_numbers(
                "exc_percent",
                Unit::Percent,
                "Exc as a share of the total.",
                rows().map(|line| percent(line.exc.metric)),
            )
            .with_numbers(
                "inc_percent",
                Unit::Percent,
                "Inc as a share of the total.",
                rows().map(|line| percent(line.inc.metric)),
            )
            .with_numbers(
                "exc_count",
                Unit::Count,
                "The samples in Exc.",
                rows().map(|line| Some(line.exc.count)),
            )
            .with_numbers(
                "inc_count",
                Unit::Count,
                "The samples in Inc.",
                rows().map(|line| Some(line.inc.count)),
            )
            .with_numbers(
                "fold",
                self.unit,
                "The part of Exc that was folded into it.",
                rows().map(|line| Some(line.fold.metric)),
            )
            .with_numbers(
                "fold_count",
                Unit::Count,
                "The samples in Fold.",
                rows().map(|line| Some(line.fold.count)),
            )
            .with_numbers(
                "first_ns",
                Unit::Time,
                "When its first sample starts.",
                rows().map(|line| time(line, line.inc.first_ns)),
            )
            .with_numbers(
                "last_ns",
                Unit::Time,
                "When its last sample ends.",
                rows().map(|line| time(line, line.inc.last_ns)),
            )
    }

    fn with_when(&self, rows: Rows, drawn: Option<Vec<String>>) -> Rows {
        let (name, description) = match self.profile.axis.scenarios {
            0 => (
                "when",
                "Inc over time in 32 steps: `_` is none, digits are tenths of a busy thread, `A` is one.",
            ),
            _ => (
                "which",
                "Inc over the traces in up to 32 steps: `_` is none, and `A` half of the largest trace.",
            ),
        };
        let cells = drawn.into_iter().flatten().map(Some).chain(std::iter::repeat(None)).take(rows.len());
        rows.with(name, description, cells)
    }

    pub(super) fn named_table(&self, lines: &[NameRow]) -> Rows {
        let names: Vec<_> = lines.iter().map(|line| line.name).collect();
        self.with_when(self.table(lines), when_of_names(&self.profile, &self.tree, &names))
    }

    pub fn by_name(&self) -> Rows {
        let mut own = self.tree.by_name();
        let Some(threads) = &self.threads else { return self.named_table(&own) };
        let is_thread = |view: &Self, row: &NameRow| view.tree.frame(row.name).kind() == FrameKind::Thread;
        own.retain(|row| !is_thread(self, row));
        let mut of_threads = threads.tree.by_name();
        of_threads.retain(|row| is_thread(threads, row));

        let all: Vec<(&NameRow, &str)> = [(self, &own), (&**threads, &of_threads)]
            .into_iter()
            .flat_map(|(view, rows)| rows.iter().map(|row| (row, view.tree.name(row.name))))
            .collect();
        let mut order: Vec<usize> = (0..all.len()).collect();
        order.sort_by(|&a, &b| NameRow::order(all[a], all[b]));
        let mut rows = self.named_table(&own);
        rows.append(threads.named_table(&of_threads));
        rows.take(&order)
    }

    fn functions_where(&self, is_wanted: impl Fn(&NameRow, FrameKind) -> bool, count: usize) -> Rows {
        let rows =
            self.tree.by_name().into_iter().filter(|row| is_wanted(row, self.tree.frame(row.name).kind()));
        self.table(&rows.take(count).collect::<Vec<_>>())
    }

    /// The names in which most of the cost itself lies. What has no stack stays on its thread or process, and is left out.
    pub fn top_functions(&self, count: usize) -> Rows {
        self.functions_where(
            |row, kind| !row.exc.is_none() && matches!(kind, FrameKind::Code | FrameKind::Marker),
            count,
        )
    }

    /// All code, and whatever else has a cost of its own.
    pub fn functions(&self) -> Rows {
        self.functions_where(|row, kind| kind == FrameKind::Code || !row.exc.is_none(), usize::MAX)
    }

    /// A parent comes first, then its subtrees, the most costly first. A subtree under `min_percent` of the
    /// top node is left out.
    pub fn call_tree(&self, min_percent: f64) -> Rows {
        let least =
            self.tree.entries().next().map_or(0.0, |(_, top)| top.inc.metric.abs()) * min_percent / 100.0;
        let mut nodes = Vec::new();
        let mut pruned_depth = None;
        for (_, node) in self.tree.entries() {
            if pruned_depth.is_some_and(|depth| node.depth > depth) {
                continue;
            }
            pruned_depth = (node.inc.metric.abs() < least).then_some(node.depth);
            if pruned_depth.is_none() {
                nodes.push(node);
            }
        }
        self.node_table(&nodes)
    }

    pub(super) fn node_table(&self, nodes: &[&Node]) -> Rows {
        let line = |node: &&Node| {
            let (exc, fold) = self.tree.exc_and_fold(node);
            NameRow { name: node.name, exc, inc: node.inc, fold }
        };
        let when = self.when.get_or_init(|| When::new(&self.profile, &self.tree)).as_ref();
        let drawn =
            when.map(|when| nodes.iter().map(|node| when.draw(&when.of_node(&self.tree, node))).collect());
        let depths = nodes.iter().map(|node| Some(node.depth));
        self.with_when(self.table(&nodes.iter().map(line).collect::<Vec<_>>()), drawn)
            .with_numbers("depth", Unit::Identifier, "How many rows lie above it in the tree.", depths)
            .in_role(Role::Depth)
    }

    /// With no focus, no rows.
    pub fn caller_callee(&self, focus: Option<&str>) -> Result<Rows> {
        let view = focus
            .map(|focus| find_name(&self.tree, focus))
            .transpose()?
            .map(|name| self.tree.caller_callee(name));
        let parts = view.iter().flat_map(|view| {
            [
                ("caller", &view.callers[..]),
                ("focus", std::slice::from_ref(&view.focus)),
                ("callee", &view.callees),
            ]
        });
        let (roles, lines): (Vec<_>, Vec<NameRow>) =
            parts.flat_map(|(role, lines)| lines.iter().map(move |&line| (Some(role), line))).unzip();
        Ok(self.table(&lines).with("role", "`caller`, `focus` or `callee`.", roles))
    }

    /// A row for each source line, or with `focus` for each line of that function, in the order of its file.
    /// `stacks` is what this view was made from, with lines.
    pub fn by_line<'a>(&self, stacks: &'a Stacks, focus: Option<&str>) -> Result<Lines<'a>> {
        let source = |row: &NameRow| stacks.lines.get(self.tree.name(row.name));
        let function_of =
            |row: &NameRow| source(row).map_or(self.tree.frame(row.name), |line| &line.function);
        let mut lines = self.tree.by_name();
        if let Some(focus) = focus {
            let mut functions: Vec<(&FrameName, &str)> =
                lines.iter().map(function_of).map(|frame| (frame, frame.short())).collect();
            functions.sort_unstable_by_key(|&(_, name)| name);
            functions.dedup_by_key(|&mut (_, name)| name);
            let function = choose_name(&functions, focus)?;
            lines.retain(|row| function_of(row).short() == function);
            lines.sort_by_key(|row| source(row).map(|line| (&line.file, line.line)));
        }
        let sources: Vec<_> = lines.iter().map(source).collect();
        let rows = self
            .named_table(&lines)
            .with(
                "file",
                "The source file, as the compiler saw it.",
                sources.iter().map(|line| line.map(|line| &*line.file)),
            )
            .with_numbers(
                "line",
                Unit::Identifier,
                "The line in that file.",
                sources.iter().map(|line| line.map(|line| line.line)),
            );
        Ok(Lines { rows, sources })
    }
}

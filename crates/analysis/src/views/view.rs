//! What a view declares.

use std::sync::Arc;

use tracewell_model::tables::Event;
use tracewell_model::{Row, Table};
use tracewell_query::graph::Graph;
use tracewell_query::{Relation, Rows};

use super::needs::Needs;
use super::own_query::Query;
use super::provider::{Events, Pairs};
use crate::build::Section;
use crate::{Analysis, Result, Selection};

/// The headings under which views are listed.
pub mod group {
    pub const ACTIVITY: &str = "System activity";
    pub const COMPUTATION: &str = "Computation";
    pub const GRAPHICS: &str = "Graphics";
    pub const STORAGE: &str = "Storage";
    pub const NETWORK: &str = "Network";
    pub const MEMORY: &str = "Memory";
    pub const CONFIGURATION: &str = "Configuration";
}

type Derive = fn(&Analysis) -> Result<Arc<dyn Relation>>;
type DeriveWithFields = fn(&Analysis, &[&str]) -> Result<Arc<dyn Relation>>;

/// Where a view's rows come from.
#[derive(Clone, Copy)]
pub enum Source {
    Table(&'static Table),
    /// A row for each of some events of a provider.
    Events(&'static Events),
    /// A row for each start event of a provider, with its stop and what came between.
    Pairs(&'static Pairs),
    /// Stored rows with more columns, or those of several tables.
    Derived(Derive),
    /// The same, for one that makes columns of the event fields with these names by itself.
    DerivedWithFields(DeriveWithFields),
    /// Rows that take a study of all that these tables hold, which a count of rows is not worth if they are large.
    Worked(Derive, &'static [&'static Table]),
    /// Rows made from the names alone.
    Names(fn(&Analysis) -> Rows),
    /// The same, of processes. They get their command lines as they are read.
    Processes(fn(&Analysis) -> Rows),
    /// Totals over the selected time, which exist if any of these tables has rows.
    Totals(fn(&Analysis, &Selection) -> Result<Rows>, &'static [&'static Table]),
    /// The first rows of every section of the selected build.
    BuildOverview,
    BuildSection(&'static Section),
    /// A user's own.
    Query(&'static Query),
}

impl Source {
    pub fn is_held_in_memory(self) -> bool {
        !matches!(self, Self::Table(_) | Self::Derived(_) | Self::DerivedWithFields(_) | Self::Worked(..))
    }

    /// Whether the selection goes into making its rows, and does not just choose among them.
    pub fn depends_on_selection(self) -> bool {
        matches!(self, Self::Totals(..) | Self::BuildOverview | Self::BuildSection(_) | Self::Query(_))
    }
}

/// A view whose rows go into a profile.
#[derive(Clone, Copy)]
pub struct Feed {
    pub view: &'static View,
    pub condition: Option<&'static str>,
    pub part: Option<WaitPart>,
    /// An innermost frame for all its stacks.
    pub leaf: Option<&'static str>,
}

/// A wait that a wake-up ended is blocked until then, and ready for the rest.
#[derive(Clone, Copy)]
pub enum WaitPart {
    Blocked,
    Ready,
}

/// What a stack view of it shows.
#[derive(Clone, Copy)]
pub enum StackFeed {
    /// Its rows' stacks, if they have any.
    Rows,
    /// The same, where another view offers those stacks first.
    Repeats,
    /// The rows of other views.
    Feeds(&'static [Feed]),
    /// Thread time that follows tasks from thread to thread. A condition or a weight asks for its rows' own stacks.
    Tasks,
}

/// What the frames of its stacks are.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, ts_rs::TS)]
#[serde(rename_all = "snake_case")]
pub enum Frames {
    /// They have symbols and source.
    Code,
    Types,
    /// Functions of which only the names were kept.
    Names,
}

/// What to look at after a recording that filled it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NextStep {
    /// Another view shows those rows.
    Nothing,
    Table,
    Stacks,
    /// The call tree of the trace's main stacks.
    CallTree,
    Chain,
}

#[derive(Clone, Copy)]
pub struct View {
    /// What `report` and SQL call it.
    pub name: &'static str,
    /// What the viewer calls it.
    pub title: &'static str,
    /// One of [`group`].
    pub group: &'static str,
    /// The question that it answers.
    pub question: &'static str,
    pub source: Source,
    /// Conditions that its rows always meet, as `--where` takes them.
    pub conditions: &'static [&'static str],
    /// The columns that a person sees first; with none, all of them. Programs get all of them.
    pub main_columns: &'static [&'static str],
    /// The columns that it is grouped by unless the user chooses.
    pub default_by: &'static [&'static str],
    /// In place of `default_by`, for a tree that is opened level by level.
    pub tree_by: Option<&'static [&'static str]>,
    /// As `--measure` takes them.
    pub default_measures: &'static [&'static str],
    /// Whether it is shown grouped even when no grouping is asked for.
    pub is_pivot: bool,
    /// Columns whose different values mark rows that do not add up, as cycles and nanoseconds do not.
    pub unlike: &'static [&'static str],
    /// Conditions on those columns. Where a stack view must choose among unlike rows, it takes the first that has any.
    pub preferred: &'static [&'static str],
    /// What the viewer draws over time.
    pub graph: Option<Graph>,
    pub stacks: StackFeed,
    pub frames: Frames,
    /// The view whose graph shows when its stacks' cost fell, if not its own.
    pub stack_graph: Option<&'static View>,
    /// What to say when it is empty, and how to record what it shows.
    pub needs: Needs,
    /// What to know of its figures when a range of time is chosen.
    pub note_on_range: Option<&'static str>,
    /// Whether `record` suggests it. A view that repeats the rows of another starts from [`Self::SECONDARY`].
    pub next_step: NextStep,
}

/// No two views have one name.
impl PartialEq for View {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for View {}

impl std::fmt::Debug for View {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.name)
    }
}

impl View {
    /// What a view has unless it says otherwise.
    pub const PLAIN: Self = Self {
        name: "",
        title: "",
        group: group::ACTIVITY,
        question: "",
        source: Source::Table(Event::TABLE),
        conditions: &[],
        main_columns: &[],
        default_by: &[],
        tree_by: None,
        default_measures: &["count"],
        is_pivot: false,
        unlike: &[],
        preferred: &[],
        graph: None,
        stacks: StackFeed::Rows,
        frames: Frames::Code,
        stack_graph: None,
        needs: Needs::PROVIDER,
        note_on_range: None,
        next_step: NextStep::Table,
    };

    /// The start of one that sums up or repeats what other views hold.
    pub const SECONDARY: Self = Self { next_step: NextStep::Nothing, ..Self::PLAIN };
}

//! Rows over time, at the resolution of a screen.

mod lanes;
mod points;
mod steps;
mod summary;
mod timeline;

pub use lanes::{Lane, LaneRows, LaneStyle, LaneTitle, Lanes};
pub use steps::{MAX_STEPS, TILE_STEPS};
pub use summary::{Chart, GraphSummary};
pub use timeline::{Peaks, Series, Timeline};

/// How rows are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Graph {
    /// A series for each value of the column `by`, or with none just one.
    Chart {
        chart: Chart,
        by: Option<&'static str>,
    },
    Lanes(LaneStyle),
    Marks,
}

impl Graph {
    pub const fn busy(label: &'static str, by: &'static str) -> Self {
        Self::Chart { chart: Chart::Busy { label }, by: Some(by) }
    }

    pub const fn rows_per_second(by: &'static str) -> Self {
        Self::Chart { chart: Chart::Rate { column: None }, by: Some(by) }
    }

    pub const fn rate(column: &'static str, by: &'static str) -> Self {
        Self::Chart { chart: Chart::Rate { column: Some(column) }, by: Some(by) }
    }

    pub const fn level(column: &'static str, by: &'static str) -> Self {
        Self::Chart { chart: Chart::Level { column }, by: Some(by) }
    }

    pub const fn line(column: &'static str, by: &'static str) -> Self {
        Self::Chart { chart: Chart::Line { column }, by: Some(by) }
    }

    /// The columns that it names.
    pub fn columns(self) -> Vec<&'static str> {
        match self {
            Self::Chart { chart, by } => chart.column().into_iter().chain(by).collect(),
            Self::Lanes(style) => vec![style.by, style.label],
            Self::Marks => Vec::new(),
        }
    }

    /// The chart that shows its rows, also where they are otherwise drawn as lanes or marks.
    pub fn chart(self) -> Chart {
        match self {
            Self::Chart { chart, .. } => chart,
            Self::Lanes(_) => Chart::Busy { label: "at once" },
            Self::Marks => Chart::Rate { column: None },
        }
    }
}

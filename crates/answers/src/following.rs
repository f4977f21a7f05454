//! A recording while it runs, and then the file that it became.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tracewell_analysis::Selection;
use tracewell_base::Progress;
use tracewell_model::Manifest;
use tracewell_query::{Computed, Condition, Extended, FieldKind, event_fields};
use tracewell_record::{Follower, Growth, Wanted};
use ts_rs::TS;

use crate::listing::Listing;
use crate::{Loaded, Opening, Result, Subject, TableQuery};

const WHILE_SAVING: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Recording,
    /// It grows no more, and its file is not there yet.
    Stopped,
    /// Nothing more will come.
    Over,
}

pub struct Following {
    follower: Follower,
    journal: PathBuf,
    file: PathBuf,
    opening: Opening,
    /// The wall-clock time of a moment that has been seen.
    seen_unix_ns: Option<i64>,
}

fn unix_ns(manifest: &Manifest, time_ns: i64) -> Option<i64> {
    Some(manifest.origin_unix_ns?.saturating_add(time_ns))
}

impl Following {
    /// Of the latest `window_ns` in `journal`, which is to be saved as `file`.
    pub fn new(journal: &Path, file: &Path, window_ns: i64, opening: Opening) -> Self {
        let follower = Follower::new(journal, Wanted::Window(window_ns));
        Self { follower, journal: journal.into(), file: file.into(), opening, seen_unix_ns: None }
    }

    /// A recording that was cancelled, or saved elsewhere, may leave an earlier one's file.
    fn saved(&self) -> Option<Subject> {
        let loaded = self.opening.load(std::slice::from_ref(&self.file), &Progress::default()).ok()?;
        let manifest = &loaded.trace.manifest;
        let time = unix_ns(manifest, 0)..=unix_ns(manifest, manifest.duration_ns);
        (self.seen_unix_ns.is_none() || time.contains(&self.seen_unix_ns))
            .then(|| loaded.into_browsed_subject())
    }

    /// Waits up to `patience` for something new to show.
    pub fn wait(&mut self, patience: Duration) -> anyhow::Result<(Stage, Option<Subject>)> {
        Ok(match self.follower.wait(patience)? {
            Growth::Trace(trace) => {
                self.seen_unix_ns = unix_ns(&trace.manifest, trace.manifest.duration_ns);
                (Stage::Recording, Some(Loaded::new(*trace, vec![self.file.clone()]).into_browsed_subject()))
            }
            Growth::Nothing => (Stage::Recording, None),
            Growth::Ended if tracewell_store::journal::recognises(&self.journal) => {
                std::thread::sleep(WHILE_SAVING.min(patience));
                (Stage::Stopped, None)
            }
            Growth::Ended => (Stage::Over, self.saved()),
        })
    }
}

impl Subject {
    /// The plain rows of a query in one piece of a recording, which may lack a process, or an event's field, that
    /// others have. Also returns the fields that it lacks.
    pub fn rows_of_piece(&self, query: &TableQuery) -> Result<(Listing, Vec<String>)> {
        let named: Vec<&str> = query.columns.iter().map(|name| name.trim()).collect();
        let selection = query.selection.as_far_as_in(&self.analysis.trace.names);
        let mut opened = query.view.open(&self.analysis, &selection, &named)?;
        let relation = opened.relation.clone();
        let is_lacking = |name: &str| relation.find(name).is_err();
        let mut lacking: Vec<String> =
            named.into_iter().filter(|name| is_lacking(name)).map(String::from).collect();

        let mut with_nulls = Extended::new(relation.clone());
        for name in &lacking {
            let nulls =
                Computed::from_batch(Vec::new(), |_, batch| Ok(FieldKind::Mixed(None).nulls(batch.rows)));
            with_nulls.add(event_fields::describe(name, None), nulls);
        }
        opened.relation = Arc::new(with_nulls);
        for text in std::mem::take(&mut opened.selection.conditions) {
            match Condition::parse(&text).ok().filter(|condition| is_lacking(condition.column)) {
                Some(condition) => {
                    lacking.push(condition.column.into());
                    if !condition.holds_of_null() {
                        (opened.selection.from_ns, opened.selection.to_ns) = Selection::NO_TIME;
                    }
                }
                None => opened.selection.conditions.push(text),
            }
        }
        let listing = Listing::new(opened.scan(&self.analysis)?, query.view.main_columns);
        Ok((listing.with_only(&query.columns), lacking))
    }
}

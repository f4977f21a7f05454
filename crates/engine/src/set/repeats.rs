//! Keeps the same data from entering a set twice.
//!
//! Traces that may share data are of one **family**: they started at the same moment on one machine, were made
//! from one trace, have as many samples on the same threads, or have the same cost in each stack.
//! Each family is a folder under `families` with a note on each member, so a new trace is compared with few others.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tracewell_base::{Progress, write_atomically};
use tracewell_model::Trace;
use tracewell_model::tables::{SetStack, SetTrace, TIMED};

use super::folder::{Labels, Set};
use crate::error::{InFile, Result};
use crate::import::open_files;
use crate::options::OpenOptions;
use crate::same_data::{Contents, digest};

const FAMILIES: &str = "families";
/// Within that, the families of traces that came with no note.
const BY_COSTS: &str = "by-costs";

/// What came of adding a trace.
pub enum Added {
    /// With the names of the traces that left the set, since this one holds their data and more.
    Yes { replaced: Vec<String> },
    /// The set has its data already, from the file of this name.
    Repeats(String),
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Note {
    /// That of the trace's row, without which the note is stale.
    version: Option<String>,
    fingerprint: String,
    machine: Option<String>,
    labels: Labels,
    start_ns: i64,
    end_ns: i64,
    is_derived: bool,
    rows: usize,
    source: String,
    profiles: Vec<u64>,
    has_own_clock: bool,
}

impl Note {
    fn of(contents: &Contents<'_>, labels: &Labels, row: &SetTrace) -> Result<Self> {
        let manifest = &contents.trace.manifest;
        Ok(Self {
            version: row.version.clone(),
            fingerprint: contents.fingerprint(),
            machine: manifest.machine.name.clone(),
            labels: labels.clone(),
            start_ns: manifest.start_ns,
            end_ns: manifest.duration_ns,
            is_derived: !manifest.made_from.is_empty(),
            rows: TIMED.iter().map(|table| contents.trace.row_count(table)).sum(),
            source: manifest.source.clone(),
            profiles: contents.profiles().in_file(&row.name)?.to_vec(),
            has_own_clock: manifest.origin_on_own_clock_ns.is_some(),
        })
    }

    /// Equal rows are two runs if the user or the traces say that they are of two hosts, builds or days.
    fn is_of_another_run(&self, other: &Self) -> bool {
        let differs = |own: &Option<String>, theirs: &Option<String>| {
            own.is_some() && theirs.is_some() && own != theirs
        };
        differs(&self.machine, &other.machine)
            || differs(&self.labels.host, &other.labels.host)
            || differs(&self.labels.build, &other.labels.build)
            || differs(&self.labels.date, &other.labels.date)
    }

    fn is_export_or_source_of(&self, other: &Self) -> bool {
        self.source != other.source && self.profiles.iter().any(|own| other.profiles.contains(own))
    }

    fn may_be_part_or_whole_of(&self, other: &Self) -> bool {
        let overlaps = self.start_ns <= other.end_ns && other.start_ns <= self.end_ns;
        let has_other_ends = (self.start_ns, self.end_ns) != (other.start_ns, other.end_ns);
        let is_of_other_source = !other.source.is_empty() && self.source != other.source;
        is_of_other_source
            || self.has_own_clock && other.has_own_clock
            || overlaps && (has_other_ends || self.is_derived || other.is_derived)
    }
}

/// A trace with no note is known only by its costs.
fn family_of_costs(stacks: &[SetStack]) -> String {
    let mut costs: Vec<String> = stacks.iter().map(|row| format!("{} {}", row.stack, row.weight)).collect();
    costs.sort_unstable();
    digest(&costs.join("\n"))
}

/// The folders of a new trace's families.
struct Families {
    /// Those that get a note on it.
    joined: Vec<PathBuf>,
    /// Those whose members may share its data.
    searched: Vec<PathBuf>,
}

/// A trace on its way into a set.
pub struct NewTrace<'a> {
    pub trace: &'a Trace,
    /// Those that the user gave it.
    pub labels: &'a Labels,
    pub row: SetTrace,
    pub stacks: Vec<SetStack>,
}

impl Set {
    /// Replaces what the set had of the trace's path. Of two traces that share data, the larger stays.
    pub fn add(&self, new: NewTrace<'_>, options: &OpenOptions) -> Result<Added> {
        let NewTrace { trace, labels, mut row, stacks } = new;
        let contents = Contents::of(trace).in_file(&row.name)?;
        let note = Note::of(&contents, labels, &row)?;
        let identity =
            serde_json::json!([note.fingerprint, note.machine, labels.host, labels.build, labels.date]);
        row.content = Some(digest(&identity.to_string()));

        let _turn = self.take_turn();
        self.note_unknown_traces()?;
        let Families { joined, searched } = self.families_of(&contents, &note, &stacks);
        let mut smaller = Vec::new();
        for (other, other_note) in self.members_of(&searched) {
            if other.trace == row.trace || note.is_of_another_run(&other_note) {
                continue;
            }
            let is_copy = other_note.fingerprint.is_empty() || other_note.fingerprint == note.fingerprint;
            if is_copy
                || note.is_export_or_source_of(&other_note)
                || note.may_be_part_or_whole_of(&other_note) && shares_data(&contents, &other, options)
            {
                if is_copy || other_note.rows >= note.rows {
                    self.remove(row.trace)?;
                    return Ok(Added::Repeats(other.name));
                }
                smaller.push(other);
            }
        }
        joined.iter().try_for_each(|family| write_note(family, row.trace, &note))?;
        self.put(&row, &stacks)?;
        smaller.iter().try_for_each(|other| self.remove(other.trace))?;
        Ok(Added::Yes { replaced: smaller.into_iter().map(|other| other.name).collect() })
    }

    fn families_of(&self, contents: &Contents<'_>, note: &Note, stacks: &[SetStack]) -> Families {
        let mut names = contents.originals();
        names.extend(contents.families_of_samples());
        if let Some(origin_ns) = contents.trace.manifest.origin_unix_ns {
            names.push(digest(&origin_ns.to_string()));
        }
        let mut joined: Vec<PathBuf> = names.iter().map(|family| self.family_folder(family)).collect();
        let mut searched = joined.clone();
        // Many runs may cost the same, but only a trace of another source is an export of this one, or its original.
        for profile in &note.profiles {
            let sources = self.family_folder(&format!("profile {profile:016x}"));
            let own = sources.join(digest(&note.source));
            searched.extend(entries_of(&sources).filter(|source| *source != own));
            joined.push(own);
        }
        if self.folder_by_costs().is_dir() {
            searched.push(self.folder_by_costs().join(family_of_costs(stacks)));
        }
        Families { joined, searched }
    }

    fn family_folder(&self, family: &str) -> PathBuf {
        // A family's name may come from a trace.
        self.folder().join(FAMILIES).join(digest(family))
    }

    fn folder_by_costs(&self) -> PathBuf {
        self.folder().join(FAMILIES).join(BY_COSTS)
    }

    fn members_of(&self, families: &[PathBuf]) -> Vec<(SetTrace, Note)> {
        let read = |path: &Path| {
            let row = self.find(path.file_name()?.to_str()?.parse().ok()?)?;
            let note: Note = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
            (note.version == row.version).then_some((row, note))
        };
        let notes = families.iter().flat_map(|family| entries_of(family));
        let mut members: Vec<_> = notes.filter_map(|path| read(&path)).collect();
        members.sort_by_key(|(row, _)| row.trace);
        members.dedup_by_key(|(row, _)| row.trace);
        members
    }

    /// Another program or an earlier release may have filled the set, and left no notes.
    fn note_unknown_traces(&self) -> Result<()> {
        if self.folder().join(FAMILIES).is_dir() {
            return Ok(());
        }
        for row in self.traces()?.into_iter().filter(|row| row.content.is_none()) {
            if let Some(stacks) = self.stacks_of(&row) {
                let labels = Labels { host: row.host, build: row.build, date: None };
                let note = Note { version: row.version, labels, ..Note::default() };
                write_note(&self.folder_by_costs().join(family_of_costs(&stacks)), row.trace, &note)?;
            }
        }
        Ok(())
    }
}

/// A family with no members has no folder.
fn entries_of(folder: &Path) -> impl Iterator<Item = PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn write_note(family: &Path, trace: i64, note: &Note) -> Result<()> {
    std::fs::create_dir_all(family).in_file(family.display())?;
    let write = |file: &mut std::fs::File| std::io::Write::write_all(file, &serde_json::to_vec(note)?);
    write_atomically(&family.join(trace.to_string()), write).in_file(family.display())
}

/// A relative whose file is gone cannot be compared. It overlaps this trace, so it is taken to share data.
fn shares_data(contents: &Contents<'_>, other: &SetTrace, options: &OpenOptions) -> bool {
    let compare = || {
        let trace = open_files(&[PathBuf::from(&other.name)], options, &Progress::default()).ok()?;
        contents.shares_data_with(&Contents::of(&trace).ok()?).ok()
    };
    compare().unwrap_or(true)
}

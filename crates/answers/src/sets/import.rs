//! Takes each trace from its file to its rows in a set.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use tracewell_analysis::Selection;
use tracewell_base::{FastMap, Progress, file_stamp};
use tracewell_engine::set::{Added, Labels, NewTrace, Set, files_under};
use tracewell_model::tables::{SampleKind, SetTrace};
use xxhash_rust::xxh3::xxh3_64;

use super::stack_rows::stack_rows;
use crate::Opening;
use crate::stacks::StackQuery;

pub struct Import {
    pub opening: Opening,
    /// Only which stacks it chooses counts, and not how it groups them.
    pub stacks: StackQuery,
    pub labels: Labels,
}

pub enum Outcome {
    /// With the names of the traces whose place it took.
    Imported {
        replaced: Vec<String>,
    },
    UpToDate,
    /// The set has its data already, from the file of this name.
    Repeated(String),
    Failed(String),
}

/// The files that these paths, folders and wildcards stand for, each once.
pub fn expand(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for given in paths {
        let wildcard =
            given.to_str().filter(|_| !given.exists()).and_then(|pattern| glob::glob(pattern).ok());
        let matches: Vec<PathBuf> = wildcard.into_iter().flatten().flatten().collect();
        // What matches nothing fails later, by itself.
        for path in if matches.is_empty() { vec![given.clone()] } else { matches } {
            let path = std::path::absolute(&path).with_context(|| given.display().to_string())?;
            match path.is_dir() {
                true => files.extend(files_under(&path).with_context(|| path.display().to_string())?),
                false => files.push(path),
            }
        }
    }
    files.sort();
    files.dedup();
    Ok(files)
}

/// An outcome is shown beside its file's name.
fn without_file_name(error: anyhow::Error) -> anyhow::Error {
    error
        .downcast::<tracewell_engine::Error>()
        .map_or_else(|other| other, |error| anyhow::Error::msg(error.cause))
}

impl Import {
    /// An option goes before a folder such as `build=12` in the path.
    fn labels_of(&self, file: &Path) -> Labels {
        let label = |given: &Option<String>, name: &str| {
            let in_path = || {
                file.parent()?
                    .iter()
                    .rev()
                    .find_map(|part| part.to_str()?.strip_prefix(name)?.strip_prefix('='))
            };
            given.clone().or_else(|| in_path().map(Into::into))
        };
        let Labels { host, build, date } = &self.labels;
        Labels { host: label(host, "host"), build: label(build, "build"), date: label(date, "date") }
    }

    /// Differs whenever an import would. A set stores it, so it is built from values and not from types' names.
    fn version(&self, file: &Path, labels: &Labels, opening_key: &str) -> Result<String> {
        let StackQuery { source, weight, event, selection, threads, .. } = &self.stacks;
        let view = source.map_or("", |view| view.name);
        let Selection { from_ns, to_ns, processes, conditions } = selection;
        let inputs = serde_json::json!([
            format!("{:032x}", file_stamp(file)?),
            opening_key,
            [labels.host, labels.build, labels.date],
            [view, weight, event],
            [from_ns, to_ns, processes, conditions],
            self.opening.symbols.is_some(),
        ]);
        // Sets that were made with no choice of threads stay up to date.
        let inputs = if threads.is_empty() { inputs } else { serde_json::json!([inputs, threads]) };
        Ok(format!("{:016x}", xxh3_64(inputs.to_string().as_bytes())))
    }

    fn import(&self, file: &PathBuf, set: &Set, opening_key: &str) -> Result<Outcome> {
        let id = xxh3_64(file.as_os_str().as_encoded_bytes()) as i64;
        let labels = self.labels_of(file);
        let modified = jiff::Timestamp::try_from(file.metadata()?.modified()?)?;
        let version = Some(self.version(file, &labels, opening_key)?);
        if set.find(id).is_some_and(|known| known.version == version) {
            return Ok(Outcome::UpToDate);
        }

        let loaded = self.opening.load(std::slice::from_ref(file), &Progress::default());
        let subject = loaded.map_err(without_file_name)?.into_subject();
        let analysis = &subject.analysis;
        let stacks = subject.comparable_sums(&self.stacks)?;
        ensure!(stacks.count != 0.0, "it has no {}", self.stacks.view_in(analysis).name);

        let manifest = &analysis.trace.manifest;
        let made =
            manifest.origin_unix_ns.and_then(|time_ns| jiff::Timestamp::from_nanosecond(time_ns.into()).ok());
        let row = SetTrace {
            trace: id,
            name: file.display().to_string(),
            host: labels.host.clone().or_else(|| manifest.machine.name.clone()),
            build: labels.build.clone(),
            date: labels.date.clone().or_else(|| Some(made.unwrap_or(modified).strftime("%F").to_string())),
            event: stacks.events.first().map_or(SampleKind::MEASURED, String::as_str).into(),
            unit: stacks.unit.word().into(),
            lost_events: manifest.lost_events.try_into().unwrap_or(i64::MAX),
            version,
            content: None,
        };
        let new = NewTrace { trace: &analysis.trace, labels: &labels, row, stacks: stack_rows(id, &stacks) };
        Ok(match set.add(new, &self.opening.options)? {
            Added::Yes { replaced } => Outcome::Imported { replaced },
            Added::Repeats(other) => Outcome::Repeated(other),
        })
    }

    /// As many at once as there are CPUs. These are threads of their own, since a pool's thread would start another
    /// import whenever one waited, and memory would have no bound.
    pub fn run(&self, files: &[PathBuf], set: &Set, progress: &Progress) -> Result<Vec<Outcome>> {
        let opening_key = self.opening.options.key()?;
        progress.begin("Importing", files.len() as u64);
        let mut outcomes: Vec<Outcome> = files.iter().map(|_| Outcome::UpToDate).collect();
        let work = Mutex::new(files.iter().zip(&mut outcomes));
        let next = || work.lock().ok()?.next();
        std::thread::scope(|scope| {
            for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
                scope.spawn(|| {
                    while let Some((file, outcome)) = next() {
                        *outcome = self
                            .import(file, set, &opening_key)
                            .unwrap_or_else(|error| Outcome::Failed(format!("{error:#}")));
                        progress.advance(1);
                    }
                });
            }
        });
        mark_replaced(files, &mut outcomes);
        Ok(outcomes)
    }
}

/// A file that entered the set may have given way to a larger one since.
fn mark_replaced(files: &[PathBuf], outcomes: &mut [Outcome]) {
    let mut successors = FastMap::default();
    for (file, outcome) in files.iter().zip(&*outcomes) {
        if let Outcome::Imported { replaced } = outcome {
            successors.extend(replaced.iter().map(|name| (name.clone(), file)));
        }
    }
    for (file, outcome) in files.iter().zip(outcomes) {
        if let Some(successor) = successors.get(&file.display().to_string()) {
            *outcome = Outcome::Repeated(successor.display().to_string());
        }
    }
}

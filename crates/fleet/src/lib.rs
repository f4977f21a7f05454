//! Imports many traces into one data set. Internal: use the `tracewell` crate.
//!
//! The engine knows the set's files, and analysis a trace's stacks; this takes each trace from one to the other.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use tracewell_analysis::stacks::{StackSource, Stacks};
use tracewell_analysis::{Analysis, Selection, Unit};
use tracewell_base::{FastMap, Progress, file_stamp};
pub use tracewell_engine::set::Labels;
use tracewell_engine::set::{Added, NewTrace, Set, files_under};
use tracewell_engine::{OpenOptions, SymbolOptions, Symbolizer};
use tracewell_model::tables::{SampleKind, SetStack, SetTrace};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub struct Import {
    pub opening: OpenOptions,
    /// `None` looks nothing up.
    pub symbols: Option<SymbolOptions>,
    /// With no view, each trace's main one.
    pub source: StackSource,
    pub labels: Labels,
}

pub enum Outcome {
    Imported,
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

/// A stack's id is the hash of its innermost name, seeded with its caller's id.
fn stack_rows(trace: i64, stacks: &Stacks) -> Vec<SetStack> {
    let (mut rows, mut positions) = (Vec::new(), FastMap::default());
    stacks.for_each_without_ids(|frames, weight, count| {
        let mut add = |parent: Option<i64>, frame: Option<&str>| {
            let stack =
                frame.map_or(0, |name| xxh3_64_with_seed(name.as_bytes(), parent.unwrap_or(0) as u64) as i64);
            let position = *positions.entry(stack).or_insert_with(|| {
                rows.push(SetStack {
                    trace,
                    stack,
                    parent,
                    frame: frame.map(Into::into),
                    weight: 0.0,
                    count: 0.0,
                });
                rows.len() - 1
            });
            (stack, position)
        };
        let leaf = frames.iter().fold(None, |caller: Option<(i64, usize)>, name| {
            Some(add(caller.map(|caller| caller.0), Some(name)))
        });
        let (_, position) = leaf.unwrap_or_else(|| add(None, None));
        (rows[position].weight, rows[position].count) =
            (rows[position].weight + weight, rows[position].count + count);
    });
    rows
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
        let StackSource { view, weight, event, selection, .. } = &self.source;
        let Selection { from_ns, to_ns, processes, conditions } = selection;
        let inputs = serde_json::json!([
            format!("{:032x}", file_stamp(file)?),
            opening_key,
            [labels.host, labels.build, labels.date],
            [view, weight, event],
            [from_ns, to_ns, processes, conditions],
            self.symbols.is_some(),
        ]);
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

        let (files, progress) = (std::slice::from_ref(file), Progress::default());
        let mut trace = tracewell_engine::open(files, &self.opening, &progress)
            .map_err(|error| anyhow::Error::msg(error.cause))?;
        if let Some(options) = &self.symbols {
            Symbolizer::new(&trace, files, options).name_frames(&mut trace, &progress)?;
        }
        let analysis = Analysis::new(trace);
        let view = if self.source.view.is_empty() { analysis.main_stack_source() } else { &self.source.view };
        let stacks = analysis.stacks(&StackSource { view: view.into(), ..self.source.clone() })?;
        ensure!(stacks.count != 0.0, "it has no {view}");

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
            unit: match stacks.unit {
                Unit::Duration => "ns",
                Unit::Bytes => "bytes",
                _ => "count",
            }
            .into(),
            lost_events: manifest.lost_events.try_into().unwrap_or(i64::MAX),
            version,
            content: None,
        };
        let new = NewTrace { trace: &analysis.trace, labels: &labels, row, stacks: stack_rows(id, &stacks) };
        Ok(match set.add(new, &self.opening)? {
            Added::Yes => Outcome::Imported,
            Added::Repeats(other) => Outcome::Repeated(other),
        })
    }

    /// As many at once as there are CPUs. These are threads of their own, since a pool's thread would start another
    /// import whenever one waited, and memory would have no bound.
    pub fn run(&self, files: &[PathBuf], set: &Set, progress: &Progress) -> Result<Vec<Outcome>> {
        let opening_key = self.opening.key()?;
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
        Ok(outcomes)
    }
}

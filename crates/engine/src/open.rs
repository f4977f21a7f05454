//! Files in, one trace out.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use tracewell_base::{Input, Progress};
use tracewell_etl::Decoding;
use tracewell_formats::counter_log::LogOptions;
use tracewell_model::{Id, Trace, TraceWriter};
use tracewell_store::journal;

use crate::error::InFile;
use crate::format::{self, Format};
use crate::set::{Set, open_scenarios, recognises_scenarios};
use crate::unpack::{Part, Unpacker};
use crate::{CopyOptions, Error, EtlOptions, Result, cache, combine};

/// Three times what our own recorder walks. Output that spells out each stack can grow with its square.
const MAX_STACK_FRAMES: u32 = 100_000;

#[derive(Clone, Debug)]
pub struct OpenOptions {
    /// Where large imports are kept; `None` keeps none.
    pub cache_folder: Option<PathBuf>,
    pub counter_logs: LogOptions,
    pub etl: EtlOptions,
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self {
            cache_folder: cache::default_folder(),
            counter_logs: LogOptions::default(),
            etl: EtlOptions::default(),
        }
    }
}

/// Opens files of any supported formats as one trace on one clock.
pub fn open(paths: &[PathBuf], options: &OpenOptions, progress: &Progress) -> Result<Trace> {
    match paths {
        [folder] if Set::recognises(folder) => Set::open(folder)?.read(&std::env::temp_dir(), progress),
        [file]
            if file.is_file()
                && let Ok(input) = Input::open(file)
                && recognises_scenarios(&input) =>
        {
            open_scenarios(&input, file, options, progress)
        }
        _ if let Some(set) = paths.iter().find(|path| Set::recognises(path)) => Err(Error::new(
            set.display(),
            "a set opens by itself; `tracewell fleet import` adds traces to it",
        )),
        _ => open_traces(paths, options, progress),
    }
}

pub(crate) fn open_traces(paths: &[PathBuf], options: &OpenOptions, progress: &Progress) -> Result<Trace> {
    let (temporary, mut seen) = (std::env::temp_dir(), HashSet::new());
    if let Some(again) = paths.iter().find(|path| path.canonicalize().is_ok_and(|file| !seen.insert(file))) {
        return Err(Error::new(
            again.display(),
            "it is given twice, which would count everything in it twice",
        ));
    }
    let (journals, files): (Vec<_>, Vec<_>) =
        paths.iter().cloned().partition(|path| journal::recognises(path));
    if !journals.is_empty() {
        let read = |path: &PathBuf| {
            let name = path.display().to_string();
            // The user may name a link, which a journal's own code never follows.
            let parts = path.canonicalize().and_then(|folder| journal::Parts::in_folder(&folder));
            within_limits(parts.in_file(&name)?.read(&temporary, progress).in_file(&name)?, &name)
        };
        let mut traces = journals.iter().map(read).collect::<Result<Vec<_>>>()?;
        if !files.is_empty() {
            traces.push(open(&files, options, progress)?);
        }
        return as_one(traces, &temporary, progress).in_file(journals[0].display().to_string());
    }
    let reader = Unpacker { scratch: &temporary, progress };
    let inputs = paths.iter().map(|path| reader.read(path)).collect::<Result<Vec<_>>>()?;
    if let [only] = &inputs[..]
        && format::detect(only)? == Some(Format::Twl)
    {
        return within_limits(tracewell_store::open(only).in_file(only.name())?, only.name());
    }

    let decoding = options.etl.load().map_err(|bad| Error::new(bad.path.display(), bad.cause))?;
    let entry = options.cache_folder.as_ref().and_then(|cache| {
        cache::Entry::of(cache, paths, &inputs, &format!("{options:?} {}", decoding.digest))
    });
    if let Some(trace) = entry.as_ref().and_then(cache::Entry::load) {
        return Ok(trace);
    }
    let trace = import(
        inputs,
        options,
        &decoding,
        entry.as_ref().map_or(&temporary, cache::Entry::folder),
        progress,
    )?;
    if let Some(entry) = entry {
        entry.store(&trace, progress);
    }
    Ok(trace)
}

fn names(inputs: &[Input]) -> String {
    inputs.iter().map(Input::name).collect::<Vec<_>>().join(", ")
}

fn import(
    inputs: Vec<Input>,
    options: &OpenOptions,
    decoding: &Decoding,
    scratch: &Path,
    progress: &Progress,
) -> Result<Trace> {
    let all_names = names(&inputs);
    let unpacker = Unpacker { scratch, progress };
    let (mut traces, mut etl_files) = (Vec::new(), Vec::new());
    for input in inputs {
        for Part { format, input, jit_maps } in unpacker.parts(input)? {
            match format {
                Format::Etl => etl_files.push(input),
                Format::Nettrace => {
                    let mut writer = TraceWriter::new(scratch.into());
                    tracewell_dotnet::nettrace::import(&input, &mut writer, progress)
                        .in_file(input.name())?;
                    traces.push(writer.seal().in_file(input.name())?);
                }
                Format::Profile(format) => {
                    let mut writer = TraceWriter::new(scratch.into());
                    tracewell_formats::import(
                        format,
                        &input,
                        &jit_maps,
                        &options.counter_logs,
                        &mut writer,
                        progress,
                    )
                    .in_file(input.name())?;
                    traces.push(writer.seal().in_file(input.name())?);
                }
                Format::Twl | Format::Zip | Format::Gzip => {
                    traces.push(tracewell_store::open(&input).in_file(input.name())?)
                }
            }
        }
    }
    // The files of one recording are read together: one names the processes and code that another uses.
    for files in tracewell_etl::by_machine(etl_files) {
        let mut writer = TraceWriter::new(scratch.into());
        tracewell_etl::import(&files, decoding, &mut writer, progress).in_file(names(&files))?;
        traces.push(writer.seal().in_file(names(&files))?);
    }

    let traces = traces.into_iter().map(|trace| within_limits(trace, &all_names)).collect::<Result<_>>()?;
    as_one(traces, scratch, progress).in_file(all_names)
}

fn within_limits(trace: Trace, name: &str) -> Result<Trace> {
    let mut depths: Vec<u32> = Vec::with_capacity(trace.names.stacks.len());
    for stack in trace.names.stacks.iter() {
        let depth = stack.parent.map_or(0, |parent| depths[parent.index()]) + 1;
        if depth > MAX_STACK_FRAMES {
            return Err(Error::new(
                name,
                format_args!("a stack is deeper than the limit of {MAX_STACK_FRAMES} frames"),
            ));
        }
        depths.push(depth);
    }
    Ok(trace)
}

fn as_one(traces: Vec<Trace>, scratch: &Path, progress: &Progress) -> tracewell_model::Result<Trace> {
    match <[Trace; 1]>::try_from(traces) {
        Ok([only]) => Ok(only),
        Err(traces) => combine(&traces, &CopyOptions::default(), scratch, progress),
    }
}

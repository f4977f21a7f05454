//! Files and journals in, one trace out.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use tracewell_base::{Input, Progress};
use tracewell_etl::Decoding;
use tracewell_formats::Source;
use tracewell_model::{Id, Trace, TraceWriter};
use tracewell_store::journal;

use crate::cache;
use crate::copy::{CopyOptions, copy_into_one};
use crate::error::{Error, InFile, Result};
use crate::format::{self, Format};
use crate::options::OpenOptions;
use crate::same_data::Contents;
use crate::unpack::{Given, Part, Unpacker};

/// Three times what our own recorder walks. Output that spells out each stack can grow with its square.
const MAX_STACK_FRAMES: u32 = 100_000;

/// A trace, and what to call it in messages.
struct Named {
    name: String,
    trace: Trace,
}

pub fn open_files(paths: &[PathBuf], options: &OpenOptions, progress: &Progress) -> Result<Trace> {
    refuse_repeated_paths(paths)?;
    let temporary = std::env::temp_dir();
    let (journals, files): (Vec<_>, Vec<_>) =
        paths.iter().cloned().partition(|path| journal::recognises(path));
    if !journals.is_empty() {
        let read = |path: &PathBuf| read_journal(path, options, &temporary, progress);
        let mut traces = journals.iter().map(read).collect::<Result<Vec<_>>>()?;
        if !files.is_empty() {
            let names: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
            traces.push(Named { name: names.join(", "), trace: open_files(&files, options, progress)? });
        }
        return as_one(traces, &temporary, progress);
    }

    let mut decoding = options.decoding()?;
    crate::symbols::messages::find_formats_beside(paths, &mut decoding);
    // A .twl opens as fast as a cached copy would.
    let cache_folder =
        options.cache_folder.as_ref().filter(|_| !matches!(paths, [only] if format::is_twl(only)));
    let entry = cache_folder.and_then(|folder| cache::Entry::of(folder, paths, &options.key_with(&decoding)));
    if let Some(trace) = entry.as_ref().and_then(cache::Entry::load) {
        return Ok(trace);
    }
    let reader = Unpacker { scratch: &temporary, progress };
    let inputs = paths
        .iter()
        .filter(|path| !is_left_empty_by_valgrind(path, paths))
        .map(|path| reader.read(path))
        .collect::<Result<Vec<_>>>()?;
    let scratch = entry.as_ref().map_or(&*temporary, cache::Entry::folder);
    let trace = as_one(import(inputs, options, &decoding, scratch, progress)?, scratch, progress)?;
    Ok(match entry {
        Some(entry) => entry.store_later(trace),
        None => trace,
    })
}

/// The later trace of a comparison that was saved as one `.twl`.
pub fn compared_in(path: &Path) -> Option<Input> {
    format::is_twl(path).then(|| tracewell_store::compared_in(&Input::open(path).ok()?))?
}

pub fn open_compared(input: &Input) -> Result<Trace> {
    let named =
        Named { name: input.name().into(), trace: tracewell_store::open(input).in_file(input.name())? };
    check_limits(&named)?;
    Ok(named.trace)
}

/// With `--separate-threads` it writes `NAME-01` and so on, beside an empty `NAME`.
fn is_left_empty_by_valgrind(path: &Path, all: &[PathBuf]) -> bool {
    let mut first_thread = path.as_os_str().to_owned();
    first_thread.push("-01");
    path.metadata().is_ok_and(|about| about.is_file() && about.len() == 0)
        && all.contains(&first_thread.into())
}

fn refuse_repeated_paths(paths: &[PathBuf]) -> Result<()> {
    let mut seen = HashSet::new();
    match paths.iter().find(|path| path.canonicalize().is_ok_and(|file| !seen.insert(file))) {
        Some(again) => {
            Err(Error::new(again.display(), "it is given twice, which would count everything in it twice"))
        }
        None => Ok(()),
    }
}

fn read_journal(path: &Path, options: &OpenOptions, scratch: &Path, progress: &Progress) -> Result<Named> {
    let name = path.display().to_string();
    // The user may name a link, which a journal's own code never follows.
    let folder = path.canonicalize().in_file(&name)?;
    let with_logs = options.recorder.and_then(|recorder| (recorder.read_journal)(&folder, scratch, progress));
    let trace = with_logs.unwrap_or_else(|| journal::Parts::in_folder(&folder)?.read(scratch, progress));
    Ok(Named { trace: trace.in_file(&name)?, name })
}

fn import(
    inputs: Vec<Given>,
    options: &OpenOptions,
    decoding: &Decoding,
    scratch: &Path,
    progress: &Progress,
) -> Result<Vec<Named>> {
    let unpacker = Unpacker { scratch, progress };
    let mut traces = Vec::new();
    let mut etl_files = Vec::new();
    for input in inputs {
        for Part { format, input, beside } in unpacker.parts(input)? {
            let name = input.name().to_owned();
            let trace = match format {
                Format::Etl => {
                    etl_files.push(input);
                    continue;
                }
                Format::Nettrace => sealed(&name, scratch, |writer| {
                    tracewell_dotnet::nettrace::import(&input, writer, progress)
                })?,
                Format::Profile(format) => sealed(&name, scratch, |writer| {
                    format.import(
                        &Source {
                            input: &input,
                            beside: &beside,
                            log_options: &options.counter_logs,
                            progress,
                        },
                        writer,
                    )
                })?,
                Format::Twl | Format::Archive(_) | Format::Compressed(_) => {
                    tracewell_store::open(&input).in_file(&name)?
                }
            };
            traces.push(Named { name, trace });
        }
    }
    // The files of one recording are read together: one names the processes and code that another uses.
    for files in tracewell_etl::by_machine(etl_files) {
        let name = files.iter().map(Input::name).collect::<Vec<_>>().join(", ");
        let trace =
            sealed(&name, scratch, |writer| tracewell_etl::import(&files, decoding, writer, progress))?;
        traces.push(Named { name, trace });
    }
    Ok(traces)
}

/// The trace that `read` writes.
fn sealed<E: std::fmt::Display>(
    name: &str,
    scratch: &Path,
    read: impl FnOnce(&mut TraceWriter) -> std::result::Result<(), E>,
) -> Result<Trace> {
    let mut writer = TraceWriter::new(scratch.into());
    read(&mut writer).in_file(name)?;
    writer.seal().in_file(name)
}

fn check_limits(Named { name, trace }: &Named) -> Result<()> {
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
    Ok(())
}

fn as_one(traces: Vec<Named>, scratch: &Path, progress: &Progress) -> Result<Trace> {
    traces.iter().try_for_each(check_limits)?;
    let traces = match <[Named; 1]>::try_from(traces) {
        Ok([only]) => return Ok(only.trace),
        Err(traces) => traces,
    };
    let mut all: Vec<Contents<'_>> = Vec::new();
    for Named { name, trace } in &traces {
        let contents = Contents::of(trace).in_file(name)?;
        for (earlier, named) in all.iter().zip(&traces) {
            if contents.shares_data_with(earlier).in_file(name)? {
                let cause = format!(
                    "it holds some of the same data as {}, which would be counted twice. Give only one of them",
                    named.name
                );
                return Err(Error::new(name, cause));
            }
        }
        all.push(contents);
    }
    let names: Vec<&str> = traces.iter().map(|named| &*named.name).collect();
    copy_into_one(&all, &CopyOptions::default(), scratch, progress).in_file(names.join(", "))
}

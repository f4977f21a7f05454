//! Whatever a user may name, as one trace: files, a set, a build's folder, or PerfView's scenario set.

use std::path::PathBuf;

use tracewell_base::{Input, Progress};
use tracewell_model::Trace;
use tracewell_store::journal;

use crate::build_folder::{NINJA_LOG, open_compilations};
use crate::error::{Error, Result};
use crate::import::open_files;
use crate::options::OpenOptions;
use crate::scenarios::{open_scenarios, recognises_scenarios};
use crate::set::Set;

/// Opens files of any supported formats as one trace on one clock.
pub fn open(paths: &[PathBuf], options: &OpenOptions, progress: &Progress) -> Result<Trace> {
    match paths {
        [folder] if Set::recognises(folder) => Set::open(folder)?.read(&std::env::temp_dir(), progress),
        [folder] if folder.is_dir() && !journal::recognises(folder) => {
            match open_compilations(folder, progress)? {
                Some(trace) => Ok(trace),
                None if folder.join(NINJA_LOG).is_file() => {
                    open_files(&[folder.join(NINJA_LOG)], options, progress)
                }
                None => open_files(paths, options, progress),
            }
        }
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
        _ => open_files(paths, options, progress),
    }
}

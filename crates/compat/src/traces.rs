//! Opens traces as Windows' tools show them, and saves them in other formats.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tracewell_analysis::Selection;
use tracewell_answers::{Opening, Subject};
use tracewell_engine::{Contents, Export, SymbolOptions};

use crate::host::Host;

/// Windows' processes that run no program.
const NO_PROGRAMS: [&str; 6] =
    ["Idle", "System", "Registry", "MemCompression", "Memory Compression", "Secure System"];

pub fn opening(with_symbols: bool) -> Opening {
    Opening { symbols: with_symbols.then(SymbolOptions::from_environment), ..Opening::default() }
}

/// The names of Windows' processes end in `.exe`.
pub fn open(host: &dyn Host, opening: &Opening, files: &[PathBuf]) -> Result<Subject> {
    let mut loaded = host.load(opening, files)?;
    for process in loaded.trace.names.processes.iter_mut().filter(|process| process.is_windows) {
        if let Some(name) = &mut process.name
            && !NO_PROGRAMS.contains(&name.as_str())
        {
            name.push_str(".exe");
        }
    }
    Ok(loaded.into_subject())
}

/// Saves the selected part of `files` as an export, which holds no program's arguments, or with none as a `.twl`.
/// The caller has checked that `output` may be replaced.
pub fn convert(
    host: &dyn Host,
    files: &[PathBuf],
    selection: &Selection,
    export: Option<Export>,
    output: &Path,
) -> Result<()> {
    // A `.twl` can get its names later.
    let mut opening = opening(export.is_some());
    // The output serves as the cached copy would.
    opening.options.cache_folder = None;
    let whole = host.load(&opening, files)?;
    host.with_progress(Box::new(|progress| {
        let trace = whole.narrowed(selection, false, progress)?.trace;
        let contents = Contents { event: None, has_command_lines: false };
        Ok(tracewell_engine::save(&trace, export, contents, output, progress)?)
    }))
}

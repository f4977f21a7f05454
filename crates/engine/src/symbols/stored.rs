//! What a recording keeps of its binaries and sources, so that it stays true when they are rebuilt, edited or deleted.

use std::time::SystemTime;

use tracewell_base::{FastMap, Progress};
use tracewell_model::tables::Module;
use tracewell_model::{ModuleId, NameId, Trace};
use tracewell_symbols::{HeldBinary, checksum_of_source};

use super::{SymbolOptions, Symbolizer};

/// Gives a recording that was just made its inlined functions, files and lines. It asks no server.
pub fn store_local_symbols(
    trace: &mut Trace,
    held: &[HeldBinary],
    progress: &Progress,
) -> tracewell_model::Result<()> {
    let mut symbolizer = Symbolizer::new(trace, &[], &SymbolOptions::default());
    symbolizer.search.held = held.to_vec();
    symbolizer.name_frames(trace, progress)?;

    let names = &mut trace.names;
    let mut checksums: FastMap<(NameId, ModuleId), Option<u32>> = FastMap::default();
    for symbol in &mut names.frame_symbols {
        if let Some((file, module)) = symbol.file.zip(names.frames[symbol.frame].module) {
            let read = || checksum_of_source(&names.strings[file].text, built(&names.modules[module], held));
            symbol.file_checksum = *checksums.entry((file, module)).or_insert_with(read);
        }
    }
    Ok(())
}

fn built(module: &Module, held: &[HeldBinary]) -> Option<SystemTime> {
    let held = held.iter().find(|held| module.build_id.as_ref() == Some(&held.build_id));
    let about = held.map_or_else(|| std::fs::metadata(&module.path), |held| held.file.metadata());
    // Package managers that build reproducibly date every file at the start of 1970 or 1980.
    let is_real = |time: &SystemTime| {
        time.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|since| since.as_secs() > 1 << 29)
    };
    about.and_then(|about| about.modified()).ok().filter(is_real)
}

//! The action that lists what symbols are found by.

use std::io::Write;

use anyhow::Result;
use tracewell_model::tables::Module;

use super::lines::{header, hex, line, quoted};
use super::report::Report;

fn pdb_identity(module: &Module) -> Option<String> {
    let guid = tracewell_base::Guid::from_u128(u128::from_str_radix(module.pdb_guid.as_ref()?, 16).ok()?);
    Some(format!(
        "\"[RSDS] PdbSig: {{{guid}}}; Age: {}; Pdb: {}\"",
        module.pdb_age?,
        module.pdb_path.as_ref()?
    ))
}

/// `-build` has nothing to do: `-symbols` has fetched the PDBs by now, and they are read as they are.
pub fn symcache(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let with_image = report.has("imageid");
    let with_pdb = report.has("dbgid");
    if !with_image && !with_pdb {
        return Ok(());
    }
    let image_headings = ["TimeDateStamp", "ImageSize", "OrigFileName"].into_iter().filter(|_| with_image);
    header(out, &Vec::from_iter(image_headings.chain(with_pdb.then_some("CodeView Record"))))?;
    for module in report.analysis.trace.names.modules.iter() {
        let mut cells = Vec::new();
        if with_image && let Some(timestamp) = module.link_timestamp {
            let bytes = module.image_bytes.map(i64::cast_unsigned);
            cells.extend([hex(Some(timestamp.into()), 8), hex(bytes, 8), quoted(module.file_name())]);
        }
        if cells.is_empty() && with_image {
            continue;
        }
        cells.extend(pdb_identity(module).filter(|_| with_pdb));
        if !cells.is_empty() {
            line(out, &cells)?;
        }
    }
    Ok(())
}

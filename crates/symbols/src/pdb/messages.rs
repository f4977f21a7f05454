//! The formats of WPP messages, which the compiler leaves in a private PDB as annotations.

use std::fs::File;
use std::path::Path;

use pdb_addr2line::pdb::{self, FallibleIterator, PDB, SymbolData};
use tracewell_base::contained;

/// The first string of an annotation says what it is. Each of the others is a line of a TMF file.
const KINDS: [&[u8]; 2] = [b"TMF:", b"PUBLIC_TMF:"];

pub(super) fn formats(pdb: &mut PDB<'static, File>) -> Result<String, String> {
    let mut text = String::new();
    let mut add_all = || -> pdb::Result<()> {
        let information = pdb.debug_information()?;
        let mut modules = information.modules()?;
        while let Some(module) = modules.next()? {
            let Some(module) = pdb.module_info(&module)? else { continue };
            module.symbols()?.for_each(|symbol| {
                if let Ok(SymbolData::Annotation(annotation)) = symbol.parse()
                    && let [kind, lines @ ..] = &annotation.strings[..]
                    && KINDS.contains(&kind.as_bytes())
                {
                    let lines = lines.iter().filter(|line| !KINDS.contains(&line.as_bytes()));
                    lines.for_each(|line| text.extend([&*line.to_string(), "\n"]));
                }
                Ok(())
            })?;
        }
        Ok(())
    };
    add_all().map_err(|cause| format!("it cannot be used: {cause}"))?;
    if text.is_empty() { Err("it holds no WPP formats; only a private PDB does".into()) } else { Ok(text) }
}

/// The formats in a PDB, as the text of a TMF file.
pub fn message_formats(path: &Path) -> Result<String, String> {
    let file = File::open(path).map_err(|cause| cause.to_string())?;
    let read =
        || formats(&mut PDB::open(file).map_err(|cause| format!("it is not a readable PDB: {cause}"))?);
    contained(read).unwrap_or_else(|| Err("it is damaged".into()))
}

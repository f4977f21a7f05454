//! Program databases: Microsoft's own format, and .NET's portable one.

mod messages;
mod native;
mod portable;

use std::fs::File;
use std::io::{Read, Seek};

use tracewell_base::contained;

use crate::source_facts::SourceFacts;
use crate::{PdbId, Place, Symbol};
pub use messages::message_formats;

pub(crate) enum Pdb {
    Native(Box<native::Native>),
    Portable(portable::Portable),
}

impl Pdb {
    /// Gives `read` the PDB in `file`, if it has this identity.
    pub fn with<T>(file: File, id: PdbId<'_>, read: impl Fn(Self) -> Result<T, String>) -> Result<T, String> {
        // The library that reads native PDBs trusts some of their offsets.
        contained(|| read(Self::open(file, id)?)).unwrap_or_else(|| Err("it is damaged".into()))
    }

    fn open(mut file: File, id: PdbId<'_>) -> Result<Self, String> {
        let mut magic = [0; 4];
        file.read_exact(&mut magic).and_then(|()| file.rewind()).map_err(|_| "it is not a PDB")?;
        let (pdb, guid, age) = if &magic == b"BSJB" {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map_err(|cause| cause.to_string())?;
            let pdb = portable::Portable::parse(bytes).ok_or("it is damaged")?;
            let guid = pdb.guid;
            (Self::Portable(pdb), guid, id.age)
        } else {
            let (pdb, guid, age) =
                native::Native::open(file).map_err(|cause| format!("it is not a readable PDB: {cause}"))?;
            (Self::Native(Box::new(pdb)), guid, age)
        };
        if !format!("{guid:032X}").eq_ignore_ascii_case(id.guid) || age != id.age {
            return Err(format!(
                "it does not match: it is {guid:032X} age {age}, and the trace's {} age {}",
                id.guid, id.age
            ));
        }
        Ok(pdb)
    }

    /// A managed place gets its file and line, and an empty name.
    pub fn lookup(self, places: &[Place], image_bytes: Option<u64>) -> Result<Vec<Vec<Symbol>>, String> {
        match self {
            Self::Native(pdb) => {
                pdb.lookup(places, image_bytes).map_err(|cause| format!("it cannot be used: {cause}"))
            }
            Self::Portable(pdb) => {
                Ok(places.iter().map(|place| pdb.lookup(*place).into_iter().collect()).collect())
            }
        }
    }

    /// The relative address at which each function and public variable starts.
    pub fn symbol_starts(self) -> Result<Vec<(u64, String)>, String> {
        match self {
            Self::Native(pdb) => pdb.symbol_starts().map_err(|cause| format!("it cannot be used: {cause}")),
            Self::Portable(_) => Ok(Vec::new()),
        }
    }

    pub fn message_formats(self) -> Result<String, String> {
        match self {
            Self::Native(mut pdb) => messages::formats(&mut pdb.0),
            Self::Portable(_) => Err("a portable PDB holds no WPP formats".into()),
        }
    }

    pub fn source_facts(self, path: &str) -> SourceFacts {
        match self {
            Self::Native(pdb) => pdb.source_facts(path).ok(),
            Self::Portable(pdb) => pdb.source_facts(path),
        }
        .unwrap_or_default()
    }
}

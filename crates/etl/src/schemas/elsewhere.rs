//! Schemas that neither the trace nor the user's files hold: those of the providers that are registered where the
//! trace is read, and the formats of WPP messages in the PDBs that the trace names.

use tracewell_base::Cursor;

use super::schema::{Schema, SchemaSet};
use super::{embedded, tmf};
use crate::annotator::{Annotator, Description, PdbIdentity};
use crate::container::index::Index;
use crate::container::merge;
use crate::container::record::Source;
use crate::ids::{self, hook};

/// Far more programs than log to one trace. It bounds the searches that a damaged file can ask for.
const MOST_PDBS: usize = 1024;

/// Finds a PDB, and gives its message formats as the text of a TMF file.
pub type FindFormats = Box<dyn Fn(&PdbIdentity) -> Option<String> + Send + Sync>;

#[derive(Default)]
pub struct Elsewhere {
    pub machine: Option<&'static dyn Annotator>,
    pub find_formats: Option<FindFormats>,
}

impl Elsewhere {
    pub(super) fn registered(&self, source: Source, version: u16) -> Option<Schema> {
        let Source::Event { provider, id, .. } = source else { return None };
        let description = Description::of(self.machine?, provider, id, version as u8)?;
        let mut maps = embedded::Maps::default();
        description.value_maps.iter().for_each(|map| _ = embedded::add_map(&mut maps, map));
        let mut schemas = SchemaSet::default();
        embedded::add_event(&mut schemas, &maps, &description.schema)?;
        schemas.get(source, version).cloned()
    }

    pub(super) fn formats(&self, index: &Index) -> SchemaSet {
        let mut schemas = SchemaSet::default();
        let Some(find) = &self.find_formats else { return schemas };
        let mut pdbs = merge::pick(index, |record| {
            let is_pdb = ids::canonical(record.source) == Source::Kernel(hook::DEBUG_ID);
            let mut fields = Cursor::new(Some(record.payload).filter(|_| is_pdb)?);
            Some(PdbIdentity {
                guid: fields.guid()?,
                age: fields.u32()?,
                path: fields.utf8(),
                portable_version: None,
            })
        });
        pdbs.sort_by_key(|pdb| (pdb.guid.0, pdb.age));
        pdbs.dedup();
        // Messages whose formats cannot be used stay undecoded, and are counted as such.
        pdbs.iter().take(MOST_PDBS).filter_map(find).for_each(|text| _ = tmf::add(&mut schemas, &text));
        schemas
    }
}

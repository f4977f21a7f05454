//! Finds the PDBs that hold the formats of a trace's WPP messages.

use std::path::PathBuf;

use tracewell_etl::Decoding;
use tracewell_etl::write::PdbIdentity;
use tracewell_symbols::{PdbId, Search, Store, parse_symbol_path};

use super::places::{SymbolOptions, archived_pdbs, folders_beside};

/// No server is asked, and no option bears on it: every command must import a trace alike, to share its cached copy.
pub fn find_formats_beside(files: &[PathBuf], decoding: &mut Decoding) {
    let files = files.to_vec();
    decoding.elsewhere.find_formats = Some(Box::new(move |pdb: &PdbIdentity| {
        let files = || files.iter().filter(|file| file.is_file());
        let beside = files().flat_map(|file| folders_beside(file)).map(Store::Folder);
        let configured = parse_symbol_path(&SymbolOptions::from_environment().symbol_path);
        let search = Search {
            archived: files().flat_map(|file| archived_pdbs(file)).collect(),
            stores: beside.chain(configured).filter(|store| matches!(store, Store::Folder(_))).collect(),
            ..Search::default()
        };
        let guid = format!("{:032X}", pdb.guid.to_u128());
        search.message_formats(PdbId { path: &pdb.path, guid: &guid, age: pdb.age, image_bytes: None })
    }));
}

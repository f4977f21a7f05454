//! The identity of a PE image, by which its PDB is found.

use std::fs::File;
use std::path::Path;

use object::read::pe::{ImageNtHeaders, ImageOptionalHeader, PeFile};
use object::{LittleEndian, Object, ReadCache, pe};
use tracewell_base::Guid;
use tracewell_etl::write::ImageIdentity;

fn identity_as<Headers: ImageNtHeaders>(file: &ReadCache<File>) -> Option<ImageIdentity> {
    let image = PeFile::<Headers, _>::parse(file).ok()?;
    let headers = image.nt_headers();
    let pdb = image.pdb_info().ok().flatten();
    Some(ImageIdentity {
        link_timestamp: headers.file_header().time_date_stamp.get(LittleEndian),
        bytes: headers.optional_header().size_of_image().into(),
        pdb: pdb.map(|pdb| (String::from_utf8_lossy(pdb.path()).into(), Guid(pdb.guid()), pdb.age())),
    })
}

pub fn identify(path: &Path) -> Option<ImageIdentity> {
    let file = ReadCache::new(File::open(path).ok()?);
    identity_as::<pe::ImageNtHeaders64>(&file).or_else(|| identity_as::<pe::ImageNtHeaders32>(&file))
}

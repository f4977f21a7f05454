//! What a debug file says of a source file.

pub(crate) const MAX_SOURCE_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Algorithm {
    Md5,
    Sha1,
    Sha256,
    /// Of [`crate::checksum_of_source`].
    Recorded,
}

/// What a PDB says of one source file.
#[derive(Default)]
pub(crate) struct SourceFacts {
    pub checksum: Option<(Algorithm, Vec<u8>)>,
    pub embedded: Option<Vec<u8>>,
    /// JSON documents.
    pub source_links: Vec<Vec<u8>>,
}

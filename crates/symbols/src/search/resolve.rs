//! Chooses the search that suits a binary.

use super::Search;
use crate::{Attempt, Binary, Place, Symbol};

impl Search {
    /// The functions at each place, or `None` if no symbols were found.
    pub fn resolve(
        &self,
        binary: &Binary<'_>,
        places: &[Place],
        log: &mut Vec<Attempt>,
    ) -> Option<Vec<Vec<Symbol>>> {
        match binary.pdb {
            Some(id) => self.with_pdb(binary.path, id, log, |pdb| pdb.lookup(places, id.image_bytes)),
            None => {
                let address =
                    |place: &Place| if let Place::Address(address) = *place { address } else { u64::MAX };
                self.resolve_linux(binary, &places.iter().map(address).collect::<Vec<_>>(), log)
            }
        }
    }
}

//! The kernel names files by device, as in `\Device\HarddiskVolume2\a.dll`. Merging adds the drive letters.

use tracewell_base::Cursor;

/// Far more than any machine has. It bounds the work that a damaged file can ask for.
const MAX_PREFIXES: usize = 4096;

#[derive(Default)]
pub struct Volumes {
    /// NT prefixes and their DOS forms.
    prefixes: Vec<(String, String)>,
}

impl Volumes {
    pub fn add(&mut self, mut fields: Cursor) -> Option<()> {
        let mapping = (Some(fields.utf16()).filter(|nt| !nt.is_empty())?, fields.utf16());
        if self.prefixes.len() < MAX_PREFIXES && !self.prefixes.contains(&mapping) {
            self.prefixes.push(mapping);
        }
        Some(())
    }

    /// Replaces the longest known prefix of `path`.
    pub fn translate(&self, path: &mut String) {
        let starts_with = |nt: &str| path.get(..nt.len()).is_some_and(|start| start.eq_ignore_ascii_case(nt));
        let matching = self.prefixes.iter().filter(|(nt, _)| starts_with(nt));
        if let Some((nt, dos)) = matching.max_by_key(|(nt, _)| nt.len()) {
            path.replace_range(..nt.len(), dos);
        }
    }
}

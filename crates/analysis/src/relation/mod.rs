//! Tables as users see them: stored or computed, with ids turned into names.

mod condition;
mod extended;
mod field;
mod merged;
mod page;
mod rows;
mod scan;
mod stored;

use tracewell_model::{Batch, TimeRange};

pub use condition::Condition;
pub(crate) use extended::{Computed, Extended, with_json_members};
pub use field::{Field, FieldKind, Unit, Value};
pub(crate) use merged::{Merged, Origin, Part};
pub(crate) use page::first_rows;
pub use page::{Page, Sort};
pub use rows::{FieldValue, Rows};
pub use scan::Scan;
pub(crate) use stored::{Stored, TaskFields, labels};

use crate::{Error, Result};

/// Internal fields that hold ids, by which rows are selected and stacks get their process and thread.
pub(crate) const PROCESS_ID: &str = "process_id";
pub(crate) const THREAD_ID: &str = "thread_id";

/// Rows in groups, read a few fields at a time.
pub trait Relation: Send + Sync {
    fn fields(&self) -> &[Field];
    fn row_count(&self) -> usize;
    /// The groups that may hold rows which overlap `range`, in order.
    fn groups(&self, range: TimeRange) -> Vec<usize>;
    fn read(&self, group: usize, fields: &[usize]) -> Result<Batch>;

    fn position(&self, name: &str) -> Option<usize> {
        self.fields().iter().position(|field| field.name.eq_ignore_ascii_case(name))
    }

    /// The position of a field that a user named, perhaps by its heading, which leaves out its unit.
    fn find(&self, name: &str) -> Result<usize> {
        let offered = || self.offered().into_iter().map(|field| &*self.fields()[field].name);
        let mut spellings = ["", "_ns", "_percent"].into_iter().map(|unit| format!("{}{unit}", name.trim()));
        spellings
            .find_map(|name| self.position(&name))
            .ok_or_else(|| Error::unknown("column", name, offered()))
    }

    /// The fields that users are shown.
    fn offered(&self) -> Vec<usize> {
        (0..self.fields().len())
            .filter(|&field| !matches!(self.fields()[field].kind, FieldKind::Internal))
            .collect()
    }
}

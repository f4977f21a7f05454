//! Selects, groups, draws and queries rows. Internal: use the `tracewell` crate.
//!
//! A [`Relation`] is rows in groups, and a [`Scan`] is those of them that a question selects. Nothing here knows the
//! name of a column or of a view: a column says what it means through its [`Unit`] and its [`Role`].

mod cancel;
mod condition;
mod error;
pub mod event_fields;
mod extended;
mod field;
pub mod graph;
mod in_order;
mod merged;
pub mod mixed;
mod names;
mod number;
mod page;
pub mod pivot;
mod portion;
mod portions;
mod relation;
mod rows;
mod scan;
pub mod spread;
pub mod sql;
mod value;

pub use cancel::{Cancellation, check_cancelled, with_cancellation};
pub use condition::Condition;
pub use error::{Error, Result};
pub use extended::{Computed, Extended};
pub use field::{Field, FieldKind, distinct_labels};
pub use in_order::all_in_order;
use in_order::each_in_order;
pub use merged::{Merged, Part};
pub use names::{Labels, StackNames, StackNode, StackTree};
pub use number::Number;
pub use page::{Page, Sort};
pub use portion::{Portion, Several, Summed};
pub use relation::{Pick, Picks, Relation};
pub use rows::{ColumnValue, NumberValue, PlainValue, Row, Rows};
pub use scan::Scan;
pub use tracewell_model::{Role, Unit};
pub use value::Value;

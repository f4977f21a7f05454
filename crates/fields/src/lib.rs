//! Turns an event's payload into named, typed fields. Internal: use the `tracewell` crate.
//!
//! Wherever a schema comes from, it becomes a [`Layout`]. A [`Catalog`] holds the layouts that are built in.
//! [`Spans`] pairs the events that start and stop something.

mod catalog;
mod decode;
mod events;
mod json;
mod layout;
mod spans;
mod text;

pub use catalog::Catalog;
pub use decode::{Decoded, Value};
pub use events::{EventDetails, EventRows};
pub use json::activity_fields;
pub use layout::{Amount, Field, Layout, Shown, Type, ValueNames};
pub use spans::{Activity, Occurrence, Pairing, RowSink, Spans};
pub use text::ip_address;

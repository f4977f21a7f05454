//! The kernel's perf events: opening them, their rings, and the records in the rings.

mod counter;
mod event;
mod record;
mod ring;
mod sources;

pub use counter::Counter;
pub use event::{Event, LEAST_STACK_BYTES, Target, enable};
pub use record::{Body, Sample, Switch, addresses_in};
pub use ring::Ring;
pub use sources::{Extra, Sources};

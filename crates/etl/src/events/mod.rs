//! Turns records into rows. Each family of events has a module, and `families` routes to them.

mod calls;
mod configuration;
mod counter_log;
mod event;
mod families;
mod hardware;
mod images;
mod importer;
mod io;
mod kinds;
mod linked_regions;
mod memory;
mod runtime;
mod samples;
pub(crate) mod scheduling;
mod session;
mod sink;
mod spans;
pub(crate) mod tasks;
pub mod volumes;

pub use importer::Importer;

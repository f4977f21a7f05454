//! EventPipe's files and streams: `.nettrace` versions 4 to 6, and `.netperf` version 3.
//!
//! [`Reader`] gives the events of any of them, and [`import`] makes tables of those.

mod blocks;
mod format;
mod header;
mod import;
mod labels;
mod metadata;
mod reader;
mod sampler;
mod universal;
mod window;
pub mod write;

pub use format::{Error, recognises};
pub use header::Header;
pub use import::{Placement, import, import_into};
pub use metadata::EventKind;
pub use reader::Reader;
pub use window::Event;

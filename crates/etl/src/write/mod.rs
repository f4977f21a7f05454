//! Writes ETL files, for merging, test fixtures and benchmarks. It needs no Windows.
//!
//! Records are written at the current time, on the current CPU, by the current thread:
//!
//! ```
//! use tracewell_etl::write::{EtlWriter, Options, Phase};
//!
//! let mut etl = EtlWriter::in_memory(Options::default());
//! etl.process(Phase::AtStart, 100, 4, "app.exe", "app.exe --fast").thread(Phase::AtStart, 100, 101, "");
//! etl.image(Phase::AtStart, 100, 0x40_0000..0x50_0000, r"C:\app.exe");
//! etl.at(1_000_000).on_cpu(1).by(100, 101).sample_with_stack(&[0x40_1000, 0x40_2000]);
//! assert!(tracewell_etl::recognises(&etl.into_bytes()));
//! ```

mod annotations;
mod files;
mod kernel;
mod merge;
mod payload;
mod records;
mod scheduling;
mod writer;

pub use crate::annotator::{Annotator, FileVersion, ImageIdentity, Installation, NoAnnotations, PdbIdentity};
pub use crate::ids::{Half, Phase};
pub use annotations::SampledSource;
pub use files::FileHandles;
pub use merge::{Additions, merge};
pub use payload::Payload;
pub use records::Event;
pub use scheduling::Leaves;
pub use tracewell_base::Guid;
pub use writer::{Clock, EtlWriter, KernelHeader, Layout, Options};

//! Opens traces of any format that Tracewell reads, answers questions about them, and records new ones.
//!
//! ```no_run
//! use tracewell::{Filter, StackQuery, Trace};
//!
//! let trace = Trace::open("PerfViewData.etl.zip")?;
//! for event in trace.events(&Filter::new().process("devenv").condition("provider = file_io"))? {
//!     let event = event?;
//!     println!("{} {} {:?}", event.time_ns, event.name, event.field("path"));
//! }
//! for function in trace.stacks(&StackQuery::new().group("{%}!=>module $1"))?.by_name().iter().take(10) {
//!     println!("{:>14} {}", function.exc, function.name);
//! }
//! # Ok::<(), tracewell::Error>(())
//! ```
//!
//! Views, columns, conditions and patterns are those of the command line, and give the same answers; a user's own
//! views are not loaded. Times are nanoseconds from the start of the trace. To build without the viewer, and so
//! without npm, turn off the default features. Do not build with `panic = "abort"`: damaged files make some
//! dependencies panic, which becomes an error.
#![warn(missing_docs)]

mod library;

pub use library::error::{Error, ErrorKind, Result};
pub use library::filter::Filter;
pub use library::recorder::{Recorded, Recorder, Recording};
pub use library::rows::{Event, Events, Row, Rows, Value};
pub use library::stacks::{Call, Function, StackQuery, StackView};
pub use library::trace::{Column, Diagnostic, Severity, Trace, View};

//! What several crates need and that is not about traces: bounded reading, text, XML, GUIDs, progress and writing
//! files safely. Internal: use the `tracewell` crate.

mod allowance;
mod atomic;
mod contained;
mod cursor;
mod file_stamp;
mod guid;
mod id_cache;
mod input;
mod memo;
mod pattern_error;
mod printable;
mod private_text;
mod progress;
mod renaming;
mod replacing;
mod shell;
mod text_file;
mod typed;
mod wide_text;
pub mod xml;

pub use allowance::Allowance;
pub use atomic::{StagedFile, write_atomically};
pub use contained::{contained, silence_contained_panics};
pub use cursor::Cursor;
pub use file_stamp::file_stamp;
pub use guid::{Guid, hex, parse_guid};
pub use id_cache::{CacheKey, IdCache};
pub use input::{Input, InputReader, folder_of, read_file_at};
pub use memo::Memo;
pub use pattern_error::PatternError;
pub use printable::printable;
pub use private_text::{without_options, without_url_secrets};
pub use progress::Progress;
pub use renaming::replace_file;
pub use replacing::{Refusal, Replacing};
pub use shell::shell_words;
pub use text_file::{decode_text, read_text};
pub use typed::{natural_order, parse_amount, parse_time, parse_whole};
pub use wide_text::{push_utf16, terminated_utf16, utf16};

/// The hash map for hot paths: quick, and seeded so that a file cannot choose its collisions.
pub type FastMap<K, V> = hashbrown::HashMap<K, V, foldhash::fast::RandomState>;
/// The set that goes with [`FastMap`].
pub type FastSet<T> = hashbrown::HashSet<T, foldhash::fast::RandomState>;

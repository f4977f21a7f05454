//! Follows processes and threads through forks, execs and exits, and writes their rows.
//!
//! A fork starts a process row and its first exec renames it; each later exec starts another row with the
//! same pid. State is kept only for processes that are running or have just ended.

mod lives;
mod process;
mod running;
mod table;
mod usage;

pub use process::Process;
pub use running::Found;
pub use table::Tasks;

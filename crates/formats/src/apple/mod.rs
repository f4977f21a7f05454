//! What macOS's profilers write as text.

pub mod instruments;
pub mod sample;

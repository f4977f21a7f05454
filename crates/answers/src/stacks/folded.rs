use std::io::{self, Write};

use tracewell_analysis::stacks::StackView;
use tracewell_frames::folded_stack;

/// A line for each stack, as flame graph tools read.
pub fn write_folded(out: &mut dyn Write, view: &StackView) -> io::Result<()> {
    let mut result = Ok(());
    view.tree.for_each_path(|frames, cost| {
        if result.is_ok() {
            result = writeln!(out, "{} {}", folded_stack(frames), cost.metric);
        }
    });
    result
}

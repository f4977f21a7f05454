//! Frames as tracers print them.

use tracewell_base::FastMap;
use tracewell_model::tables::Module;
use tracewell_model::{FrameId, TraceWriter};

use crate::source;

/// Without the offset of `name+0x1c` or `name+28`.
fn function(text: &str) -> &str {
    let is_offset = |offset: &str| u64::from_str_radix(offset.trim_start_matches("0x"), 16).is_ok();
    text.rsplit_once('+').filter(|(_, offset)| is_offset(offset)).map_or(text, |(name, _)| name)
}

/// The frame of each distinct line.
#[derive(Default)]
pub struct Frames(FastMap<String, FrameId>);

impl Frames {
    /// `split` gives a line's module, if it has one, and its function.
    pub fn get(
        &mut self,
        line: &str,
        split: fn(&str) -> (Option<&str>, &str),
        writer: &mut TraceWriter,
    ) -> FrameId {
        *self.0.entry_ref(line).or_insert_with(|| {
            let (module, name) = split(line);
            let module = module.map(|path| writer.module(&Module::at(path)));
            source::frame(writer, module, &tracewell_symbols::demangle(function(name)), "", None)
        })
    }
}

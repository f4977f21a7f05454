//! Asks the kernel for the names of its own addresses. `bpf/names.h` answers.

use aya::maps::{Array, MapData};
use aya::programs::{RawTracePoint, RawTracePointRunOptions, TestRun};

/// `struct name`.
type Name = [u8; 640];

pub struct Namer {
    program: RawTracePoint,
    answer: Array<MapData, Name>,
}

impl Namer {
    /// `None` if this kernel cannot.
    pub(super) fn new(program: RawTracePoint, answer: Array<MapData, Name>) -> Option<Self> {
        Some(Self { program, answer }).filter(|namer| namer.ask(0).is_some())
    }

    /// A name and perhaps a module, or else the address in hexadecimal.
    fn ask(&self, address: u64) -> Option<String> {
        let mut options = RawTracePointRunOptions::default();
        options.args[0] = address;
        self.program.test_run(options).ok().filter(|run| run.return_value == 1)?;
        Some(tracewell_base::Cursor::new(&self.answer.get(&0, 0).ok()?).utf8())
    }

    pub fn name_at(&self, address: u64) -> Option<String> {
        let answer = self.ask(address)?;
        answer.split(' ').next().filter(|name| !name.starts_with("0x")).map(tracewell_symbols::demangle)
    }
}

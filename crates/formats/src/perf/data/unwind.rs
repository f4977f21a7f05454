//! Walks the copies of user stacks that `--call-graph dwarf` keeps, by the binaries on this machine.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};

use tracewell_base::{Input, hex};
use tracewell_model::tables::Module;
use tracewell_model::{Id, ModuleId, TraceWriter};
use tracewell_symbols::elf::Elf;
use tracewell_unwind::{
    Code, CodeMap, End, Place, Registers, SAMPLED_REGISTERS, StackBytes, Unwinder, WalkState,
};

use super::attr::{Attr, RawSample, words};
use super::space::{Layers, Space};

struct Binary {
    code: Code,
    file: Input,
}

/// The file at the module's path, or perf's own copy of it, whichever has the right build id.
fn open(module: &Module) -> Option<Binary> {
    let copies = module.build_id.as_deref().into_iter().flat_map(tracewell_symbols::perfs_copies);
    let paths = [PathBuf::from(&module.path)].into_iter().chain(copies);
    paths.filter(|path| path.is_absolute() && path.is_file()).find_map(|path| {
        let file = File::open(path).ok()?;
        let elf = Elf::from_file(&file).ok()?;
        (module.build_id.is_none() || module.build_id == elf.build_id.as_deref().map(hex)).then_some(())?;
        Some(Binary { code: Code::new(elf), file: Input::from_file("", file).ok()? })
    })
}

#[derive(Clone, Copy)]
struct StackCopy<'a>(u64, &'a [u8]);

impl StackBytes for StackCopy<'_> {
    fn start(&self) -> u64 {
        self.0
    }

    fn word(&self, address: u64) -> Option<u64> {
        words(self.1.get(usize::try_from(address.checked_sub(self.0)?).ok()?..)?).next()
    }
}

/// A program's code at one time. A place's `mapping` is the position of its module.
struct Moment<'a> {
    space: &'a Space,
    layers: &'a Layers,
    time: u64,
    modules: &'a [Module],
    binaries: &'a [OnceLock<Option<Binary>>],
}

impl Moment<'_> {
    fn binary(&self, place: Place) -> Option<&Binary> {
        self.binaries[place.mapping].get_or_init(|| open(&self.modules[place.mapping])).as_ref()
    }
}

impl CodeMap for Moment<'_> {
    fn place_of(&self, address: u64) -> Option<Place> {
        let target = self.space.find(address, self.time, self.layers)?;
        Some(Place { mapping: target.module.index(), file_offset: address.wrapping_sub(target.bias) })
    }

    fn code(&self, place: Place) -> Option<&Code> {
        self.binary(place).map(|binary| &binary.code)
    }

    fn has_code_at(&self, place: Place, expected: &[u8]) -> bool {
        let found =
            self.binary(place).map(|binary| binary.file.read_at_most(place.file_offset, expected.len()));
        found.is_some_and(|found| found.is_ok_and(|found| found == expected))
    }
}

/// A sample's user stack.
pub struct Walk {
    /// Innermost first.
    places: Vec<Place>,
    pub is_whole: bool,
    /// Why it stops short, where the cause is not the sample's.
    pub problem: Option<String>,
}

impl Walk {
    /// The module and file offset of each frame, innermost first.
    pub fn frames(&self) -> impl Iterator<Item = (ModuleId, u64)> {
        self.places.iter().map(|place| (ModuleId::new(place.mapping), place.file_offset))
    }
}

/// Several threads can walk at once.
pub struct Walker {
    /// One for each of the modules that mappings name.
    binaries: Vec<OnceLock<Option<Binary>>>,
    /// Made as they are needed, since their caches are large.
    idle_unwinders: Mutex<Vec<Unwinder>>,
}

impl Walker {
    /// `writer` has all of the file's mappings.
    pub fn new(writer: &TraceWriter) -> Self {
        let binaries = writer.names.modules.iter().map(|_| OnceLock::new()).collect();
        Self { binaries, idle_unwinders: Mutex::default() }
    }

    fn with_unwinder<T>(&self, work: impl FnOnce(&mut Unwinder) -> T) -> T {
        let idle = || self.idle_unwinders.lock().unwrap_or_else(PoisonError::into_inner);
        let found = idle().pop();
        let mut unwinder = found.unwrap_or_default();
        let result = work(&mut unwinder);
        idle().push(unwinder);
        result
    }

    /// `None` if the sample has no copy of its stack.
    pub fn walk(
        &self,
        sample: &RawSample<'_>,
        attr: &Attr,
        (space, layers): (&Space, &Layers),
        writer: &TraceWriter,
    ) -> Option<Walk> {
        if sample.stack.is_empty() || sample.registers.is_empty() {
            return None;
        }
        let is_native =
            writer.manifest.machine.arch.as_ref().is_none_or(|arch| arch == std::env::consts::ARCH);
        let numbers = (0..64).filter(|bit| attr.user_registers >> bit & 1 == 1);
        let values =
            numbers.zip(words(sample.registers)).filter(|(bit, _)| SAMPLED_REGISTERS >> bit & 1 == 1);
        let registers = Registers::from_sample(values.map(|(_, value)| value));
        let mut places = Vec::new();
        let Some(registers) = registers.filter(|_| is_native && sample.has_64_bit_registers) else {
            let problem = Some("they are of another kind of processor".into());
            return Some(Walk { places, is_whole: false, problem });
        };

        let modules = &writer.names.modules;
        let moment = Moment { space, layers, time: sample.time, modules, binaries: &self.binaries };
        let copy = StackCopy(registers.sp(), sample.stack);
        let leaf = WalkState { registers, is_caller: false };
        let end = self.with_unwinder(|unwinder| {
            unwinder.walk(&moment, leaf, copy, |address| copy.word(address), |place, _| places.push(place))
        });
        // Past a binary that is missing, the walk was a guess.
        let is_missing = |&place: &Place| {
            moment.binary(place).is_none() && moment.modules[place.mapping].build_id.is_some()
        };
        let Some(missing) = places.iter().position(is_missing) else {
            return Some(Walk { places, is_whole: matches!(end, End::ThreadStart), problem: None });
        };
        let problem = format!("{} is missing or has changed", moment.modules[places[missing].mapping].path);
        places.truncate(missing + 1);
        Some(Walk { places, is_whole: false, problem: Some(problem) })
    }
}

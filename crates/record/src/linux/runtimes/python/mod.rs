//! CPython. Its frames lie apart from the stack, and `bpf/python.h` reads them at each event's own moment. Without BPF,
//! the thread must be stopped for that.

mod code;
mod layout;
mod lines;
mod placing;
mod standing;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use aya::maps::MapData;
use foldhash::{HashMap, HashSet};
use tracewell_base::Cursor;
use tracewell_unwind::Place;

use code::Code;
use layout::{Addresses, Anchoring, Description, Layout, RUNTIME};
use placing::Step;
use standing::Reader;

use super::memory::Memory;
use super::runtime::{Runtime, Walked};
use crate::linux::address_space::{AddressSpace, Mapping};
use crate::linux::bpf::Event;
use crate::linux::stack_copy::{ScriptFrames, UserStack};

const RUNNER: &str = "_PyEval_EvalFrameDefault";
const MOST_CODES: usize = 1 << 16;

/// The maps `pythons` and `sent_codes`.
pub struct KernelTables {
    pub processes: aya::maps::HashMap<MapData, u32, Description>,
    pub sent_codes: aya::maps::HashMap<MapData, u64, u8>,
}

pub(super) struct Shared {
    tables: KernelTables,
    /// By the numbers that the kernel gave them, which are also kept in the order of their arrival.
    codes: HashMap<u64, Code>,
    arrivals: VecDeque<u64>,
}

impl Shared {
    pub fn new(tables: KernelTables) -> Self {
        Self { tables, codes: HashMap::default(), arrivals: VecDeque::new() }
    }

    /// The kernel sends it again when it next meets it.
    fn forget(&mut self, number: u64) {
        self.codes.remove(&number);
        _ = self.tables.sent_codes.remove(&number);
    }

    fn add(&mut self, number: u64, code: Code) {
        if self.codes.insert(number, code).is_none() {
            self.arrivals.push_back(number);
        }
        if self.arrivals.len() > MOST_CODES
            && let Some(oldest) = self.arrivals.pop_front()
        {
            self.forget(oldest);
        }
    }

    fn steps(&mut self, mut words: impl Iterator<Item = u64>, layout: &Layout) -> Option<Vec<Step>> {
        let mut steps = Vec::new();
        let mut is_whole = true;
        while let Some((number, place)) = words.next().zip(words.next()) {
            match self.codes.get_mut(&number) {
                _ if number == 0 => steps.push(Step::Anchor(place)),
                Some(code) if code.is_shim() => {}
                Some(code) => steps.push(Step::Call(code.call_at(place as i32, layout))),
                None => {
                    self.forget(number);
                    is_whole = false;
                }
            }
        }
        is_whole.then_some(steps)
    }
}

struct Python {
    pid: u32,
    layout: Layout,
    /// A recorder that only has the capabilities for BPF may not open it.
    reader: Option<Reader>,
    /// Only with BPF.
    shared: Option<Rc<RefCell<Shared>>>,
    /// The number of the interpreter's binary, and for places in it whether they are in its main loop.
    binary: u64,
    runners: HashMap<u64, bool>,
    /// The functions that threads begin with.
    roots: HashSet<u64>,
}

/// `None` for a program that only calls the library which holds the interpreter.
pub(super) fn open(
    pid: u32,
    mapping: &Mapping,
    shared: Option<&Rc<RefCell<Shared>>>,
) -> Result<Option<Box<dyn Runtime>>, String> {
    let binary = &mapping.binary;
    let Some((variables, runtime)) = binary.variables().zip(mapping.address_of(RUNTIME)) else {
        return Ok(None);
    };
    let layout = Layout::of(binary, variables)?;
    let code_type = mapping.address_of("PyCode_Type").ok_or("it has no symbol `PyCode_Type`")?;
    let interpreters = runtime.wrapping_add(layout.interpreters.into());
    let addresses = Addresses { layout, interpreters, code_type };
    let reader = Memory::open(pid).map(|memory| Reader::new(memory, addresses));
    match (shared, &reader) {
        (Some(shared), _) => {
            let told = shared.borrow_mut().tables.processes.insert(pid, addresses.for_kernel(), 0);
            told.map_err(|_| "too many of its processes run at once")?;
        }
        (None, Err(cause)) => return Err(format!("its memory cannot be read: {cause}")),
        (None, Ok(_)) => {}
    }
    let (reader, shared) = (reader.ok(), shared.cloned());
    Ok(Some(Box::new(Python {
        pid,
        layout,
        reader,
        shared,
        binary: binary.number,
        runners: HashMap::default(),
        roots: HashSet::default(),
    })))
}

impl Drop for Python {
    fn drop(&mut self) {
        if let Some(shared) = &self.shared {
            _ = shared.borrow_mut().tables.processes.remove(&self.pid);
        }
    }
}

impl Python {
    fn is_runner(&mut self, space: &AddressSpace, place: Place) -> bool {
        let binary = space.binary(place);
        let look_up = || {
            let symbols = binary.code().map(|code| code.elf.lookup(place.file_offset)).unwrap_or_default();
            symbols.first().is_some_and(|symbol| symbol.name.starts_with(RUNNER))
        };
        binary.number == self.binary && *self.runners.entry(place.file_offset).or_insert_with(look_up)
    }
}

impl Runtime for Python {
    fn has_frames_of_its_own(&self) -> bool {
        true
    }

    fn needs_standstill(&self) -> bool {
        self.shared.is_none()
    }

    fn interleave(
        &mut self,
        user: &UserStack<'_>,
        space: &AddressSpace,
        walked: &mut Walked,
        is_whole: bool,
    ) -> bool {
        let layout = self.layout;
        let (steps, has_all) = match user.script {
            ScriptFrames::NotRead | ScriptFrames::Goroutine { .. } => return true,
            ScriptFrames::Torn => return false,
            ScriptFrames::Read { records, is_whole } => (
                self.shared.as_ref().and_then(|shared| shared.borrow_mut().steps(records.words(), &layout)),
                is_whole,
            ),
            ScriptFrames::Standing { thread_pointer } => {
                (self.reader.as_mut().and_then(|reader| reader.steps(thread_pointer)), true)
            }
        };
        let Some(steps) = steps else { return false };
        let is_placed = if layout.anchoring == Anchoring::Order {
            let runners: Vec<usize> =
                (0..walked.places.len()).filter(|&at| self.is_runner(space, walked.places[at])).collect();
            placing::by_order(steps, &runners, &mut self.roots, walked, is_whole)
        } else {
            placing::by_anchors(steps, walked, is_whole)
        };
        is_placed && has_all
    }

    fn learn(&mut self, event: &Event<'_>) {
        let [number, parts @ ..] = event.values;
        let mut data = Cursor::new(event.data);
        let copies =
            parts.map(|_| data.u64().and_then(|count| data.bytes(count as usize)).unwrap_or_default());
        // What the kernel could not copy is very long, or lies unchanged in the interpreter's binary.
        let objects = |address: u64, count: usize| {
            let copy =
                parts.iter().position(|&part| part == address).and_then(|part| copies[part].get(..count));
            copy.map(<[u8]>::to_vec).or_else(|| self.reader.as_ref()?.memory.bytes(address, count))
        };
        if let Some((code, shared)) =
            Code::read(&objects, parts, event.detail, &self.layout).zip(self.shared.as_ref())
        {
            shared.borrow_mut().add(number, code);
        }
    }
}

//! What has been read of one process's code.
//!
//! A frame's function object may have moved or died since the sample. So a frame is named by its code or its bytecode, which
//! seldom move, and the function only shows the way there.

use std::rc::Rc;

use foldhash::HashMap;

use super::functions::Functions;
use super::heap::{Heap, is_object};
use super::optimised::Optimised;
use crate::linux::runtimes::call::Call;
use crate::linux::runtimes::checked::Checked;

const MOST_ENTRIES: usize = 1 << 17;
const PAGE_BYTES: u64 = 4096;
const MOST_PAGES_OF_CODE: u64 = 64;
/// In a `SharedFunctionInfo`, its bytecode or its baseline code; in a stream of instructions, its `Code`.
const FIRST_FIELD: u64 = 8;
const KIND_OF_CODE: u64 = 15;

/// An instruction in generated code.
pub(super) struct Site {
    /// The address of the object that holds it, and that object's `Code`. WebAssembly is in none.
    home: Option<(u64, u64)>,
    /// The `SharedFunctionInfo` that it was compiled from, if any.
    pub shared: Option<u64>,
    /// Innermost first.
    pub calls: Vec<Call>,
}

struct Interpreted {
    shared: u64,
    call: Call,
}

pub(super) struct Cache {
    pub heap: Heap,
    pub now_ns: i64,
    functions: Functions,
    /// What every stream of instructions begins with.
    stream_map: Option<u64>,
    sites: HashMap<u64, Checked<Site>>,
    optimised: HashMap<[u64; 3], Optimised>,
    by_bytecode: HashMap<u64, Checked<Interpreted>>,
}

fn bytecode_of(heap: &Heap, shared: u64) -> Option<u64> {
    let data = heap.field(shared, FIRST_FIELD)?;
    heap.checked(data, heap.layout.code_type)
        .map_or(Some(data), |baseline| heap.field(baseline, heap.layout.data_in_code))
}

impl Cache {
    pub fn new(heap: Heap) -> Self {
        let (sites, optimised, by_bytecode) = Default::default();
        Self {
            heap,
            now_ns: 0,
            functions: Functions::default(),
            stream_map: None,
            sites,
            optimised,
            by_bytecode,
        }
    }

    fn trim(&mut self) {
        if self.sites.len() + self.by_bytecode.len() >= MOST_ENTRIES {
            (self.sites, self.optimised, self.by_bytecode) = Default::default();
        }
    }

    /// Looks back from an instruction for the start of its object.
    fn home_of(&mut self, address: u64) -> Option<(u64, u64)> {
        let heap = &self.heap;
        let mut end = address - address % 8;
        for _ in 0..MOST_PAGES_OF_CODE {
            let start = end.checked_sub(1)? / PAGE_BYTES * PAGE_BYTES;
            let page = heap.memory.bytes(start, (end - start) as usize)?;
            let words = page.as_chunks().0.iter().copied().map(u64::from_le_bytes).enumerate().rev();
            let is_map = |word: u64| match self.stream_map {
                Some(map) => word == map,
                None => word % 8 == 1 && heap.type_by_map(word) == Some(heap.layout.stream_type),
            };
            let home = words.filter(|&(_, word)| is_map(word)).find_map(|(index, map)| {
                let stream = start + 8 * index as u64;
                Some((
                    map,
                    stream,
                    heap.checked(heap.memory.word(stream, FIRST_FIELD)?, heap.layout.code_type)?,
                ))
            });
            if let Some((map, stream, code)) = home {
                self.stream_map = Some(map);
                return Some((stream, code));
            }
            end = start;
        }
        None
    }

    /// `None` if it is optimised code that cannot be read.
    fn read_site(&mut self, address: u64) -> Option<Site> {
        let home = self.home_of(address);
        let (heap, layout) = (&self.heap, &self.heap.layout);
        let is_optimised = |&(_, code): &(u64, u64)| {
            heap.field(code, layout.flags_in_code)
                .is_some_and(|flags| flags & KIND_OF_CODE > layout.baseline_kind)
        };
        let Some((stream, code)) = home.filter(is_optimised) else {
            // Once the process is gone, nothing can be told.
            return heap.memory.u8(address, 0).map(|_| Site { home, shared: None, calls: Vec::new() });
        };
        let key = [stream, code, heap.field(code, layout.data_in_code)?];
        let optimised = match self.optimised.entry(key) {
            std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::hash_map::Entry::Vacant(new) => new.insert(Optimised::read(heap, code)?),
        };
        Some(Site {
            home,
            shared: optimised.shared(heap),
            calls: optimised.calls_at(heap, &mut self.functions, address)?,
        })
    }

    pub fn site_at(&mut self, address: u64) -> Option<Rc<Site>> {
        let memory = &self.heap.memory;
        let has_changed = |site: &Site| match site.home {
            Some((stream, code)) => {
                Some(memory.word(stream, FIRST_FIELD)? != code || memory.word(stream, 0) != self.stream_map)
            }
            None => memory.u8(address, 0).map(|_| true),
        };
        if let Some(site) = self.sites.get_mut(&address).and_then(|known| known.get(self.now_ns, has_changed))
        {
            return Some(site);
        }
        self.trim();
        let item = Rc::new(self.read_site(address)?);
        self.sites.insert(address, Checked { item: item.clone(), at_ns: self.now_ns });
        Some(item)
    }

    pub fn shared_of(&self, function: u64) -> Option<u64> {
        self.heap.field(function, self.heap.layout.shared_in_function)
    }

    /// The call in a frame that is not optimised, if `bytecode` is what such a frame holds.
    pub fn interpreted(&mut self, function: u64, bytecode: u64) -> Option<Call> {
        let heap = &self.heap;
        let has_changed = |known: &Interpreted| Some(bytecode_of(heap, known.shared)? != bytecode);
        if let Some(known) =
            self.by_bytecode.get_mut(&bytecode).and_then(|known| known.get(self.now_ns, has_changed))
        {
            return Some(known.call.clone());
        }
        let shared = self
            .shared_of(function)
            .filter(|&shared| is_object(bytecode) && bytecode_of(heap, shared) == Some(bytecode))?;
        let call = self.functions.get(heap, shared)?.call_at(None);
        self.trim();
        self.by_bytecode.insert(
            bytecode,
            Checked { item: Rc::new(Interpreted { shared, call: call.clone() }), at_ns: self.now_ns },
        );
        Some(call)
    }

    /// Whether a function is one of V8's own, such as `Array.prototype.map`.
    pub fn is_built_in(&self, function: u64) -> bool {
        let (heap, layout) = (&self.heap, &self.heap.layout);
        let shared = self.shared_of(function).and_then(|shared| heap.checked(shared, layout.shared_type));
        let script = shared.and_then(|shared| heap.type_of(heap.field(shared, layout.script_in_shared)?));
        script.is_some_and(|kind| kind != layout.script_type)
    }
}

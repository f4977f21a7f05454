//! What has been read of one virtual machine.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;

use super::blobs::{self, Blob, Kind};
use super::layout::Layout;
use super::methods::Method;
use crate::linux::runtimes::call::Call;
use crate::linux::runtimes::checked::Checked;
use crate::linux::runtimes::memory::Memory;

const MOST_BLOB_BYTES: u64 = 64 << 20;
const MOST_METHODS: usize = 1 << 17;

pub(super) struct Cache {
    memory: Memory,
    pub layout: Layout,
    pub now_ns: i64,
    /// By their starts.
    blobs: BTreeMap<u64, Checked<Blob>>,
    blob_bytes: u64,
    methods: HashMap<u64, Checked<Method>>,
    /// By the number of a compilation, and the end of an instruction.
    calls: HashMap<(u64, Option<u64>), Vec<Call>>,
}

impl Cache {
    pub fn new(memory: Memory, layout: Layout) -> Self {
        Self {
            memory,
            layout,
            now_ns: 0,
            blobs: BTreeMap::new(),
            blob_bytes: 0,
            methods: HashMap::default(),
            calls: HashMap::default(),
        }
    }

    pub fn blob_at(&mut self, address: u64) -> Option<Rc<Blob>> {
        let (memory, layout) = (&self.memory, &self.layout);
        let has_changed = |blob: &Blob| {
            let field = if blob.kind == Kind::Compiled { layout.blob.compile_id } else { layout.blob.name };
            let now = memory.u32(blob.start, field)?;
            Some(
                Some(now.into()) != blob.number(field)
                    || blobs::start_of(memory, layout, address) != Some(blob.start),
            )
        };
        if let Some((&start, known)) =
            self.blobs.range_mut(..=address).next_back().filter(|(_, known)| address < known.item.end())
        {
            match known.get(self.now_ns, has_changed) {
                Some(blob) => return Some(blob),
                None => _ = self.blobs.remove(&start),
            }
        }
        let blob = Blob::read(memory, layout, blobs::start_of(memory, layout, address)?)
            .filter(|blob| address < blob.end())?;
        self.blob_bytes += blob.end() - blob.start;
        if self.blob_bytes > MOST_BLOB_BYTES {
            (self.blobs, self.calls, self.blob_bytes) = Default::default();
        }
        while let Some((&covered, _)) = self.blobs.range(blob.start..blob.end()).next() {
            self.blobs.remove(&covered);
        }
        let item = Rc::new(blob);
        self.blobs.insert(item.start, Checked { item: item.clone(), at_ns: self.now_ns });
        Some(item)
    }

    pub fn method_at(&mut self, address: u64) -> Option<Rc<Method>> {
        let has_changed = |method: &Method| {
            Some(self.memory.word(address, self.layout.method.constant_part)? != method.constant_part)
        };
        if let Some(method) =
            self.methods.get_mut(&address).and_then(|known| known.get(self.now_ns, has_changed))
        {
            return Some(method);
        }
        if self.methods.len() >= MOST_METHODS {
            self.methods.clear();
        }
        let item = Rc::new(Method::read(&self.memory, &self.layout, address)?);
        self.methods.insert(address, Checked { item: item.clone(), at_ns: self.now_ns });
        Some(item)
    }

    /// Those in the instruction of a compiled method that ends at an address, innermost first.
    pub fn calls_at(&mut self, blob: &Blob, address: Option<u64>) -> Option<&[Call]> {
        let key = (blob.number(self.layout.blob.compile_id)?, address);
        if !self.calls.contains_key(&key) {
            let scopes = blob.scopes(&self.layout, address)?.into_iter();
            let calls = scopes
                .map(|(method, index)| Some(self.method_at(method)?.call_at(index)))
                .collect::<Option<_>>()?;
            self.calls.insert(key, calls);
        }
        self.calls.get(&key).map(Vec::as_slice)
    }
}

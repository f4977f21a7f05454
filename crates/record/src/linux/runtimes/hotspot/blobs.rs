//! The pieces of the code cache: the interpreter, compiled methods, and the stubs between them.

use tracewell_base::Cursor;

use super::layout::Layout;
use crate::linux::runtimes::memory::Memory;

const FREE_SEGMENT: u8 = 0xff;
const MOST_HOPS: usize = 4096;
const MOST_INLINED: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Interpreter,
    Compiled,
    Stub,
}

/// A copy of one piece.
pub(super) struct Blob {
    pub kind: Kind,
    pub start: u64,
    bytes: Vec<u8>,
}

/// A method, by its address, and the index in its bytecode.
pub(super) type Scope = (u64, Option<i64>);

/// Where the piece begins that holds an address.
pub(super) fn start_of(memory: &Memory, layout: &Layout, address: u64) -> Option<u64> {
    let heap = layout.heaps.iter().find(|heap| heap.addresses.contains(&address))?;
    let mut segment = (address - heap.addresses.start) >> heap.segment_bits;
    for _ in 0..MOST_HOPS {
        match memory.u8(heap.segment_map, segment).filter(|&back| back != FREE_SEGMENT)? {
            0 => {
                return Some(
                    heap.addresses.start + (segment << heap.segment_bits) + layout.blob.header_bytes,
                );
            }
            back => segment = segment.checked_sub(back.into())?,
        }
    }
    None
}

impl Blob {
    pub fn read(memory: &Memory, layout: &Layout, start: u64) -> Option<Self> {
        let kind = match &*memory.text(memory.word(start, layout.blob.name)?)? {
            "Interpreter" => Kind::Interpreter,
            "nmethod" | "native nmethod" => Kind::Compiled,
            _ => Kind::Stub,
        };
        Some(Self {
            kind,
            start,
            bytes: memory.bytes(start, memory.u32(start, layout.blob.bytes)? as usize)?,
        })
    }

    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    fn at(&self, offset: u64) -> Cursor<'_> {
        Cursor::new(self.bytes.get(offset as usize..).unwrap_or_default())
    }

    pub fn word(&self, offset: u64) -> Option<u64> {
        self.at(offset).u64()
    }

    pub fn number(&self, offset: u64) -> Option<u64> {
        self.at(offset).u32().map(u64::from)
    }

    /// Its bytes before an address, and those from there on.
    pub fn split_at(&self, address: u64) -> Option<(&[u8], &[u8])> {
        self.bytes.split_at_checked(address.checked_sub(self.start)? as usize)
    }

    /// With the return address. 0 for a stub that has no frame of a fixed size.
    pub fn frame_bytes(&self, layout: &Layout) -> u64 {
        self.at(layout.blob.frame_words).i32().map_or(0, |words| 8 * u64::try_from(words).unwrap_or(0))
    }

    /// Where the scopes begin of the first described instruction that ends at this address or after it.
    fn scope_offset(&self, layout: &Layout, address: u64) -> Option<u64> {
        let fields = &layout.blob;
        let wanted = address.checked_sub(self.word(fields.code)?)?.cast_signed();
        let sites =
            (self.number(fields.sites)?..self.number(fields.sites_end)?).step_by(fields.site_bytes as usize);
        let mut later = sites.map_while(|site| Some((site, self.at(site + fields.site_pc).i32()?)));
        let (site, _) = later.find(|&(_, end)| i64::from(end) >= wanted)?;
        self.number(site + fields.site_scope)
    }

    /// What runs in the instruction of a compiled method that ends at an address: the innermost inlined method first.
    pub fn scopes(&self, layout: &Layout, address: Option<u64>) -> Option<Vec<Scope>> {
        let fields = &layout.blob;
        let mut offset = address.and_then(|address| self.scope_offset(layout, address)).unwrap_or(0);
        let mut scopes = Vec::new();
        while offset != 0 && scopes.len() < MOST_INLINED {
            let mut scope =
                self.at(self.word(fields.scopes)?.checked_sub(self.start)?.checked_add(offset)?);
            let [caller, method, index] = [(); 3].map(|()| layout.unpack(&mut scope).map(u64::from));
            let method = self.word(self.number(fields.metadata)? + 8 * method?.checked_sub(1)?)?;
            scopes.push((method, Some(index?.cast_signed() - 1)));
            offset = caller?;
        }
        if scopes.is_empty() {
            scopes.push((self.word(fields.method)?, None));
        }
        Some(scopes)
    }
}

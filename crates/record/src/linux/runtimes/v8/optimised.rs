//! Optimised code, and the functions that were inlined into it.

use tracewell_base::Cursor;

use super::functions::Functions;
use super::heap::Heap;
use crate::linux::runtimes::call::Call;

const MOST_INLINED: usize = 64;
const INLINING_BYTES: usize = 16;

/// A place in the source, as V8 packs it.
#[derive(Clone, Copy, Default)]
struct Position(u64);

impl Position {
    fn in_script(self) -> Option<u64> {
        let is_external = self.0 & 1 != 0;
        (self.0 >> 1 & 0x3fff_ffff).checked_sub(1).filter(|_| !is_external)
    }

    /// The number of the inlined call that it is in.
    fn inlining(self) -> Option<usize> {
        ((self.0 >> 31 & 0xffff) as usize).checked_sub(1)
    }
}

/// The table holds the changes of the two. The sign of the first only says whether a statement begins.
fn positions(table: &[u8]) -> Vec<(u64, Position)> {
    let mut table = Cursor::new(table);
    let (mut offset, mut position) = (0_u64, 0_u64);
    let next = || {
        offset = offset.checked_add(table.varint()? >> 1)?;
        let change = table.varint()?;
        position = position.wrapping_add((change >> 1) ^ (change & 1).wrapping_neg());
        Some((offset, Position(position)))
    };
    std::iter::from_fn(next).collect()
}

pub(super) struct Optimised {
    start: u64,
    /// Where its `SharedFunctionInfo` and those of the inlined functions are found.
    data: u64,
    positions: Vec<(u64, Position)>,
    inlinings: Vec<u8>,
}

impl Optimised {
    pub fn read(heap: &Heap, code: u64) -> Option<Self> {
        let layout = &heap.layout;
        let data = heap.field(code, layout.data_in_code)?;
        Some(Self {
            start: heap.field(code, layout.start_in_code)?,
            data,
            positions: positions(&heap.bytes(heap.field(code, layout.positions_in_code)?)?),
            inlinings: heap.bytes(heap.element(data, layout.inlinings_index)?)?,
        })
    }

    pub fn shared(&self, heap: &Heap) -> Option<u64> {
        let own_or_wrapper = heap.element(self.data, heap.layout.shared_index)?;
        heap.checked(own_or_wrapper, heap.layout.shared_type).or_else(|| heap.field(own_or_wrapper, 8))
    }

    /// Innermost first.
    pub fn calls_at(&self, heap: &Heap, functions: &mut Functions, address: u64) -> Option<Vec<Call>> {
        let offset = address.checked_sub(self.start)?;
        let before = &self.positions[..self.positions.partition_point(|&(start, _)| start <= offset)];
        let mut position = before.last().map_or(Position::default(), |&(_, position)| position);
        let outermost = functions.get(heap, self.shared(heap)?)?;
        let mut calls = Vec::new();
        while let Some(number) = position.inlining() {
            let mut inlining = Cursor::new(
                self.inlinings.get(number * INLINING_BYTES..).filter(|_| calls.len() < MOST_INLINED)?,
            );
            let (call, literal) = (Position(inlining.u64()?), inlining.i32()?);
            // A function that is inlined into itself has no literal.
            let function = match u64::try_from(literal) {
                Ok(index) => functions
                    .get(heap, heap.element(heap.element(self.data, heap.layout.literals_index)?, index)?)?,
                Err(_) => outermost.clone(),
            };
            calls.push(function.call_at(position.in_script()));
            position = call;
        }
        calls.push(outermost.call_at(position.in_script()));
        Some(calls)
    }
}

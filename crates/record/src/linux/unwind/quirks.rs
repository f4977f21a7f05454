//! Gets a walk past two places in glibc on x86-64 whose tables depend on registers that the unwinder does not follow.

use tracewell_unwind::{CodeMap, Cursor, Place, Registers, StackBytes};

use super::{StackCopy, UserStack, Walked};
use crate::linux::address_space::AddressSpace;

/// DI, by its number in the kernel's `asm/perf_regs.h`.
pub const SPARE_REGISTER: u64 = if cfg!(target_arch = "x86_64") { 1 << 5 } else { 0 };

/// `pop %rdi; mov $58, %eax; syscall`: the child of vfork may overwrite the stack, so DI holds the return address.
const VFORK: &[u8] = &[0x5f, 0xb8, 0x3a, 0, 0, 0, 0x0f, 0x05];
/// `mov 16(%rbx), %rsi; mov 8(%rbx), %rdi; call`, and then 4 bytes: lazy binding, whose frame is found through BX.
const BINDING: &[u8] = &[0x48, 0x8b, 0x73, 0x10, 0x48, 0x8b, 0x7b, 0x08, 0xe8];
/// Binding saves the vector registers, which take at least 512 bytes.
const BINDING_FRAME_BYTES: std::ops::Range<u64> = 512..16 << 10;

/// If a failed walk came through one of those places, drops what it found beyond, and returns the true caller.
pub(super) fn resume(
    space: &AddressSpace,
    user: &UserStack<'_>,
    copy: StackCopy<'_>,
    walked: &mut Walked,
) -> Option<Cursor> {
    cfg!(target_arch = "x86_64").then_some(())?;
    let follows = |place: Place, code: &[u8], gap: u64| {
        let start = place.file_offset.checked_sub(code.len() as u64 + gap);
        start.is_some_and(|file_offset| space.has_code_at(Place { file_offset, ..place }, code))
    };
    let (depth, registers) = if follows(*walked.places.first()?, VFORK, 0) {
        (0, [user.frame_pointer, user.registers.sp(), user.spare])
    } else {
        let is_loader = |place| {
            space
                .binary(place)
                .path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-"))
        };
        let depth = walked.places.iter().position(|&place| is_loader(place) && follows(place, BINDING, 3))?;
        let returns_there = |value: u64| space.place_of(value.wrapping_sub(1)) == Some(walked.places[depth]);
        let read = walked.words.iter().position(|&(_, value)| returns_there(value))?;
        let slot = walked.words[read].0;
        // BX is among the registers that the callee saved. Past the word that it points to and two more lies the return address.
        let mut saved = (1..=6).filter_map(|index| copy.word(slot.checked_sub(8 * index)?));
        let (base, pc) = saved.find_map(|base| {
            BINDING_FRAME_BYTES.contains(&base.wrapping_sub(slot)).then_some(())?;
            Some((base, copy.word(base + 24).filter(|&pc| space.place_of(pc).is_some())?))
        })?;
        let restored = walked.words[..read].iter().rfind(|&&(_, value)| space.place_of(value).is_none());
        (depth, [restored.map_or(user.frame_pointer, |&(_, value)| value), base + 32, pc])
    };
    walked.places.truncate(depth + 1);
    // These words alone would not tell this stack from another.
    walked.words.clear();
    Some(Cursor { registers: Registers::from_sample(registers.into_iter())?, is_caller: true })
}

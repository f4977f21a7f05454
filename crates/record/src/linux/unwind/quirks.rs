//! Gets a walk past two places in glibc on x86-64 whose tables depend on registers that the unwinder does not follow.

use tracewell_unwind::{CodeMap, Place, Registers, StackBytes, WalkState};

use crate::linux::address_space::AddressSpace;
use crate::linux::runtimes::Walked;
use crate::linux::stack_copy::StackCopy;

/// `pop %rdi; mov $58, %eax; syscall`: the child of vfork may overwrite the stack, so DI holds the return address.
const VFORK: &[u8] = &[0x5f, 0xb8, 0x3a, 0, 0, 0, 0x0f, 0x05];
/// `mov 16(%rbx), %rsi; mov 8(%rbx), %rdi; call`, and then 4 bytes: lazy binding, whose frame is found through BX.
const BINDING: &[u8] = &[0x48, 0x8b, 0x73, 0x10, 0x48, 0x8b, 0x7b, 0x08, 0xe8];
/// Binding saves the vector registers, which take at least 512 bytes.
const BINDING_FRAME_BYTES: std::ops::Range<u64> = 512..16 << 10;

/// If a failed walk came through one of those places, drops what it found beyond, and returns the true caller.
pub(super) fn resume(space: &AddressSpace, copy: StackCopy<'_>, walked: &mut Walked) -> Option<WalkState> {
    cfg!(target_arch = "x86_64").then_some(())?;
    let user = copy.user;
    let follows = |place: Place, code: &[u8], gap: u64| {
        let start = place.file_offset.checked_sub(code.len() as u64 + gap);
        start.is_some_and(|file_offset| space.has_code_at(Place { file_offset, ..place }, code))
    };
    let is_loader = |place| {
        space.binary(place).path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ld-"))
    };
    let is_binding = |place| is_loader(place) && follows(place, BINDING, 3);
    // Past the word that BX points to and two more lies the return address.
    let caller_by = |base: u64, inner: u64| {
        BINDING_FRAME_BYTES.contains(&base.wrapping_sub(inner)).then_some(())?;
        Some((base.checked_add(32)?, copy.word(base + 24).filter(|&pc| space.place_of(pc).is_some())?))
    };
    let (depth, registers) = if follows(*walked.places.first()?, VFORK, 0) {
        (0, [user.frame_pointer, user.registers.sp(), user.spare])
    } else if let Some((sp, pc)) = caller_by(user.base, user.registers.sp())
        .filter(|_| is_loader(walked.places[0]) && !walked.places.iter().any(|&place| is_binding(place)))
    {
        // The sample fell in the binding code itself, where saving the vector registers is slow.
        (0, [user.frame_pointer, sp, pc])
    } else {
        let depth = walked.places.iter().position(|&place| is_binding(place))?;
        let returns_there = |value: u64| space.place_of(value.wrapping_sub(1)) == Some(walked.places[depth]);
        let read = walked.words.iter().position(|&(_, value)| returns_there(value))?;
        let slot = walked.words[read].0;
        // BX is among the registers that the callee saved.
        let mut saved = (1..=6).filter_map(|index| copy.word(slot.checked_sub(8 * index)?));
        let (sp, pc) = saved.find_map(|base| caller_by(base, slot))?;
        let restored = walked.words[..read].iter().rfind(|&&(_, value)| space.place_of(value).is_none());
        (depth, [restored.map_or(user.frame_pointer, |&(_, value)| value), sp, pc])
    };
    walked.keep_innermost(depth + 1);
    // These words alone would not tell this stack from another.
    walked.words.clear();
    Some(WalkState { registers: Registers::from_sample(registers.into_iter())?, is_caller: true })
}

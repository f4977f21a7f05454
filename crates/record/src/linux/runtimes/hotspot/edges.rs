//! How much of its frame a compiled method has on x86-64, where it is interrupted on its way in or out.

const PUSH_BP: u8 = 0x55;
const POP_BP: u8 = 0x5d;
const RETURN: u8 = 0xc3;
const SUBTRACT_FROM_SP: u8 = 0xec;
const ADD_TO_SP: u8 = 0xc4;
/// The longest test for a safepoint between the pop and the return.
const LONGEST_POLL: usize = 13;

#[derive(Debug, PartialEq)]
pub(super) enum Built {
    /// Only the return address.
    Nothing,
    /// Also the caller's frame pointer.
    Link,
    /// All its room, but the caller's frame pointer is still in its register.
    Room,
    Whole,
}

/// The two encodings of an instruction that changes SP by this much.
fn changes_of_sp(operation: u8, bytes: u64) -> impl Iterator<Item = Vec<u8>> {
    let short = (bytes < 128).then(|| vec![0x48, 0x83, operation, bytes as u8]);
    let long = [[0x48, 0x81, operation].as_slice(), &(bytes as u32).to_le_bytes()].concat();
    short.into_iter().chain([long])
}

fn holds(code: &[u8], operation: u8, bytes: u64) -> bool {
    changes_of_sp(operation, bytes).any(|change| code.windows(change.len()).any(|found| found == change))
}

/// `done` is its code from its entry to the interrupted instruction.
pub(super) fn on_entry(done: &[u8], frame_bytes: u64) -> Built {
    if holds(done, SUBTRACT_FROM_SP, frame_bytes.wrapping_sub(16)) {
        Built::Whole
    } else if holds(done, SUBTRACT_FROM_SP, frame_bytes.wrapping_sub(8)) {
        Built::Room
    } else if done.ends_with(&[PUSH_BP]) || done.ends_with(&[PUSH_BP, 0x48, 0x8b, 0xec]) {
        Built::Link
    } else {
        Built::Nothing
    }
}

/// `before` and `after` are its code on each side of the interrupted instruction's start.
pub(super) fn on_exit(before: &[u8], after: &[u8], frame_bytes: u64) -> Built {
    let releases = |code: &[u8]| {
        changes_of_sp(ADD_TO_SP, frame_bytes.wrapping_sub(16)).any(|change| code.ends_with(&change))
    };
    let has_popped = |polled: usize| {
        let popped = before.len().checked_sub(polled).and_then(|end| before[..end].strip_suffix(&[POP_BP]));
        popped.is_some_and(releases)
            && after.iter().take(LONGEST_POLL + 1 - polled).any(|&byte| byte == RETURN)
    };
    match after.first() {
        Some(&POP_BP) => Built::Link,
        Some(&RETURN) => Built::Nothing,
        _ if (0..=LONGEST_POLL).any(has_popped) => Built::Nothing,
        _ => Built::Whole,
    }
}

/// Whether code ends with a call, direct or through a register.
pub(super) fn ends_with_call(code: &[u8]) -> bool {
    matches!(code, [.., 0xe8, _, _, _, _] | [.., 0xff, 0xd0..=0xd7])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_is_built_and_taken_down_in_steps() {
        let entry = [0x89, 0x84, 0x24, 0, 0xc0, 0xfe, 0xff, PUSH_BP, 0x48, 0x83, 0xec, 0x20];
        assert_eq!(
            [7, 8, 12].map(|done| on_entry(&entry[..done], 48)),
            [Built::Nothing, Built::Link, Built::Whole]
        );
        assert_eq!(on_entry(&[0x48, 0x81, 0xec, 0x18, 0, 0, 0], 32), Built::Room);

        let exit = [
            0x48, 0x83, 0xc4, 0x20, POP_BP, 0x49, 0x3b, 0xa7, 0x40, 3, 0, 0, 0x0f, 0x87, 9, 0, 0, 0, RETURN,
            0x90,
        ];
        let built = [0, 4, 5, 12, 18, 19].map(|at| on_exit(&exit[..at], &exit[at..], 48));
        assert_eq!(
            built,
            [Built::Whole, Built::Link, Built::Nothing, Built::Nothing, Built::Nothing, Built::Whole]
        );
    }
}

//! Puts each Python frame below the interpreter's C frame that runs it.

use foldhash::HashSet;

use crate::linux::runtimes::call::Call;
use crate::linux::runtimes::runtime::Walked;

/// Innermost first.
pub(super) enum Step {
    Call(Call),
    /// An address in the C frame that runs the calls since the last of these.
    Anchor(u64),
}

/// Tells whether they all found their place. Where the native walk gave out, the rest lie beyond it.
pub(super) fn by_anchors(steps: Vec<Step>, walked: &mut Walked, is_whole: bool) -> bool {
    let beyond = walked.places.len();
    let (mut within, mut first_of_group) = (0, 0);
    for step in steps {
        match step {
            Step::Call(call) => walked.calls.push((beyond, call)),
            Step::Anchor(address) => {
                let mut frames = walked.stack_pointers[within..].windows(2);
                let found = frames.position(|frame| (frame[0]..frame[1]).contains(&address));
                within = found.map_or(beyond, |further| within + further);
                walked.calls[first_of_group..].iter_mut().for_each(|(position, _)| *position = within);
                first_of_group = walked.calls.len();
            }
        }
    }
    if !is_whole || walked.calls.last().is_none_or(|&(position, _)| position < beyond) {
        return true;
    }
    // The native frames beyond the last known place would seem to be called by the rest.
    let last_placed = walked.calls.iter().map(|&(position, _)| position).rfind(|&position| position < beyond);
    let kept = last_placed.map_or(0, |position| position + 1);
    walked.places.truncate(kept);
    walked.calls.iter_mut().for_each(|(position, _)| *position = kept.min(*position));
    false
}

/// `runners` are the positions of the C frames that each run one. The innermost may not have begun its own, or be done with it.
/// But 3.9 also loses a generator's callers in `throw`. So one may be spare only under a function that is among `roots`,
/// which were the outermost when none was.
pub(super) fn by_order(
    steps: Vec<Step>,
    runners: &[usize],
    roots: &mut HashSet<u64>,
    walked: &mut Walked,
    is_whole: bool,
) -> bool {
    let root = if let Some(Step::Call(call)) = steps.last() { Some(call.function.number) } else { None };
    let spare = runners.len().checked_sub(steps.len()).filter(|&spare| {
        is_whole && (spare == 0 || spare == 1 && root.is_none_or(|root| roots.contains(&root)))
    });
    roots.extend(root.filter(|_| spare == Some(0)));
    // With no place known for each, they all stand above the innermost runner.
    if let (None, Some(&innermost)) = (spare, runners.first()) {
        walked.keep_innermost(innermost + 1);
    }
    let beyond = walked.places.len();
    let mut positions = spare.map_or(&[][..], |spare| &runners[spare..]).iter().copied();
    for step in steps {
        if let Step::Call(call) = step {
            walked.calls.push((positions.next().unwrap_or(beyond), call));
        }
    }
    spare.is_some()
}

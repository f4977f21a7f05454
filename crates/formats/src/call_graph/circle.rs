//! Puts the other members of a circle of calls on the stacks that pass through it, each on as much as it cost.

use tracewell_model::StackId;

/// Some cost on its way through a circle. Members are given by their positions.
#[derive(Clone)]
pub struct Passage {
    pub stack: Option<StackId>,
    pub entry: usize,
    pub between: Vec<usize>,
    /// The member whose own cost it is, or that calls `callee`.
    pub exit: usize,
    pub callee: Option<usize>,
    pub cost: i64,
}

/// A member goes first on what leaves by the members just after it, which are those that it calls. `steps_left` bounds
/// the work.
pub fn fill(passages: &mut Vec<Passage>, inclusive: &[i64], steps_left: &mut usize) {
    passages.sort_by_key(|passage| passage.exit);
    let count = passages.len();
    let mut missing = inclusive.to_vec();
    for passage in &*passages {
        missing[passage.exit] -= passage.cost;
        missing[passage.entry] -= if passage.entry == passage.exit { 0 } else { passage.cost };
    }
    // A ring, in which a passage that is split has its second part next.
    let mut next: Vec<usize> = (1..=count).map(|position| position % count).collect();
    for (member, mut missing) in missing.into_iter().enumerate().filter(|_| count > 0) {
        let first = passages[..count].partition_point(|passage| passage.exit <= member) % count;
        let mut at = first;
        while missing > 0 && *steps_left > 0 {
            *steps_left -= 1;
            if passages[at].entry != member && passages[at].exit != member {
                if passages[at].cost > missing {
                    *steps_left = steps_left.saturating_sub(passages[at].between.len());
                    passages.push(Passage { cost: passages[at].cost - missing, ..passages[at].clone() });
                    passages[at].cost = missing;
                    next.push(next[at]);
                    next[at] = passages.len() - 1;
                }
                missing -= passages[at].cost;
                passages[at].between.push(member);
            }
            at = next[at];
            if at == first {
                break;
            }
        }
    }
}

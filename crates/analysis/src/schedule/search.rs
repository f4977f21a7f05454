//! A search that starts where the last one in the same list ended. Walks go forward in time, and in a list of millions a plain
//! binary search misses the cache at almost every step.

use std::cell::Cell;

const HINT_BITS: u32 = 10;

thread_local! {
    /// By a hash of the list's address. A wrong one costs only time.
    static HINTS: [Cell<usize>; 1 << HINT_BITS] = const { [const { Cell::new(0) }; 1 << HINT_BITS] };
}

fn from_hint<T>(items: &[T], hint: usize, is_before: impl Fn(&T) -> bool) -> usize {
    let (mut low, mut high) = (hint.min(items.len()), hint.min(items.len()));
    let mut step = 1;
    while low > 0 && !is_before(&items[low - 1]) {
        (low, high, step) = (low.saturating_sub(step), low - 1, 4 * step);
    }
    while items.get(high).is_some_and(&is_before) {
        (low, high, step) = (high + 1, (high + step).min(items.len()), 4 * step);
    }
    low + items[low..high].partition_point(is_before)
}

/// As `partition_point`.
pub(super) fn count_before<T>(items: &[T], is_before: impl Fn(&T) -> bool) -> usize {
    let slot = (items.as_ptr().addr() as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - HINT_BITS);
    HINTS.with(|hints| {
        let hint = &hints[slot as usize];
        hint.set(from_hint(items, hint.get(), is_before));
        hint.get()
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_hint_gives_the_same_answer() {
        let items: Vec<usize> = (0..40).collect();
        for (wanted, hint) in (0..=40).flat_map(|wanted| (0..50).map(move |hint| (wanted, hint))) {
            assert_eq!(super::from_hint(&items, hint, |&item| item < wanted), wanted);
        }
    }
}

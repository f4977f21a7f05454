//! Vectors that are indexed by a CPU or an id, and grow as those appear.

/// The item at `index`, after adding default ones up to it.
#[inline]
pub fn grown<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if index >= items.len() {
        items.resize_with(index + 1, T::default);
    }
    &mut items[index]
}

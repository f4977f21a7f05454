//! A column's values, which caches and batches hold together.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

/// A clone copies nothing. Changing one copies it first, if it is shared.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Shared<T>(Arc<T>);

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Clone> DerefMut for Shared<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        Arc::make_mut(&mut self.0)
    }
}

impl<T> From<T> for Shared<T> {
    fn from(values: T) -> Self {
        Self(values.into())
    }
}

impl<Item, T: FromIterator<Item>> FromIterator<Item> for Shared<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Item>>(items: I) -> Self {
        T::from_iter(items).into()
    }
}

//! Sums of costs by anything.

use std::collections::BTreeMap;

/// Ordered by key, so that of equal costs the same one is always the largest.
pub(super) struct Tally<K>(BTreeMap<K, f64>);

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord + Clone> Tally<K> {
    pub fn add(&mut self, key: K, cost: f64) {
        *self.0.entry(key).or_default() += cost;
    }

    pub fn get(&self, key: &K) -> f64 {
        self.0.get(key).copied().unwrap_or(0.0)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn total(&self) -> f64 {
        self.0.values().sum()
    }

    pub fn largest(&self) -> Option<(K, f64)> {
        let (key, &cost) = self.0.iter().rev().max_by(|a, b| a.1.total_cmp(b.1))?;
        Some((key.clone(), cost))
    }

    /// The largest first.
    pub fn ranked(&self) -> Vec<(K, f64)> {
        let mut all: Vec<(K, f64)> = self.0.iter().map(|(key, &cost)| (key.clone(), cost)).collect();
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        all
    }
}

impl<K: Ord + Clone> FromIterator<(K, f64)> for Tally<K> {
    fn from_iter<I: IntoIterator<Item = (K, f64)>>(costs: I) -> Self {
        let mut tally = Self::default();
        costs.into_iter().for_each(|(key, cost)| tally.add(key, cost));
        tally
    }
}

//! Shares as the tables give them.

/// `part` of `whole` in percent, to four decimals.
pub(crate) fn rounded_percent(part: f64, whole: f64) -> f64 {
    (1e6 * part / whole).round() / 1e4
}

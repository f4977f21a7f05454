//! Questions about a set of traces that take each trace as one measurement.

mod difference;
mod members;
mod outliers;
mod trend;

pub use difference::DIFFERENCE_COLUMNS;

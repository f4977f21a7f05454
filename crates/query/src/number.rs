//! Numbers that keep every digit of a 64-bit integer, signed or not.

use std::cmp::Ordering;

/// Up to this size, an `f64` holds every whole number.
const LARGEST_EXACT: i128 = 1 << f64::MANTISSA_DIGITS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Whole(i128),
    /// Never NaN.
    Real(f64),
}

impl Number {
    /// A real number that is whole becomes so, so that 2.0 and 2 are one value. `None` if it is not finite.
    pub fn of_real(value: f64) -> Option<Self> {
        if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
            Some(Self::Whole((value as i64).into()))
        } else {
            value.is_finite().then_some(Self::Real(value))
        }
    }

    #[inline]
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Whole(value) => value as f64,
            Self::Real(value) => value,
        }
    }

    /// Whether [`Self::as_f64`] loses nothing.
    #[inline]
    pub fn fits_f64(self) -> bool {
        match self {
            Self::Whole(value) => value.abs() <= LARGEST_EXACT,
            Self::Real(_) => true,
        }
    }

    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Whole(own), Self::Whole(other)) => own.cmp(other),
            _ => self.as_f64().partial_cmp(&other.as_f64()).unwrap_or(Ordering::Equal),
        }
    }
}

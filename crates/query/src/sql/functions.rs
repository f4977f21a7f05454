//! Functions for stacks, `regexp` and `percentile`.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use regex::RegexBuilder;
use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::types::{ToSql, Value as Cell, ValueRef};
use rusqlite::{Connection, Error, Result};

use super::limits::Limits;
use super::stacks::{NOT_A_STACK, StackTexts};
use crate::Number;
use crate::pivot::totals::Values;

pub(super) const STACK_HAS: &str = "stack_has";
const PURE: FunctionFlags = FunctionFlags::SQLITE_UTF8.union(FunctionFlags::SQLITE_DETERMINISTIC);

fn failure(problem: &str) -> Error {
    Error::UserFunctionError(problem.into())
}

struct Percentile(Limits);

struct Gathered {
    values: Values,
    percent: f64,
}

impl Aggregate<Gathered, Cell> for Percentile {
    fn init(&self, call: &mut Context<'_>) -> Result<Gathered> {
        match call.get(1)? {
            percent @ 0.0..=100.0 => Ok(Gathered { values: Values::default(), percent }),
            _ => Err(failure("a percentile's second argument is from 0 to 100")),
        }
    }

    fn step(&self, call: &mut Context<'_>, gathered: &mut Gathered) -> Result<()> {
        let number = match call.get_raw(0) {
            ValueRef::Null => None,
            ValueRef::Integer(value) => Some(Number::Whole(value.into())),
            ValueRef::Real(value) => Number::of_real(value),
            ValueRef::Text(_) | ValueRef::Blob(_) => {
                return Err(failure("a percentile is of numbers, not of text"));
            }
        };
        if let Some(number) = number {
            self.0.keep(if number.fits_f64() { size_of::<f64>() } else { size_of::<Number>() })?;
            gathered.values.push(number);
        }
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, gathered: Option<Gathered>) -> Result<Cell> {
        Ok(match gathered.and_then(|Gathered { values, percent }| values.percentile(percent)) {
            None => Cell::Null,
            Some(Number::Whole(value)) if value.abs() > 1 << f64::MANTISSA_DIGITS => {
                Cell::Integer(value as i64)
            }
            Some(number) => Cell::Real(number.as_f64()),
        })
    }
}

/// Adds a function whose first argument is a stack. It gives null for a null.
fn add_stack_function<T: ToSql + 'static>(
    database: &Connection,
    stacks: &Arc<StackTexts>,
    name: &str,
    argument_count: i32,
    answer: fn(&[&str], &Context<'_>) -> Result<Option<T>>,
) -> Result<()> {
    let stacks = AssertUnwindSafe(stacks.clone());
    database.create_scalar_function(name, argument_count, PURE, move |call| match call.get_raw(0) {
        ValueRef::Null => Ok(None),
        ValueRef::Text(text) => {
            stacks.with_frames(text, |frames| answer(frames, call)).ok_or_else(|| failure(NOT_A_STACK))?
        }
        _ => Err(failure(NOT_A_STACK)),
    })
}

fn frame_at(frames: &[&str], call: &Context<'_>) -> Result<Option<String>> {
    let position = call.get::<i64>(1)? as isize;
    let index =
        if position < 0 { frames.len().checked_add_signed(position) } else { Some(position as usize) };
    Ok(index.and_then(|index| frames.get(index)).map(|&name| name.into()))
}

/// No stack has a null, and a null stack has nothing.
pub(super) fn stack_has(stacks: &StackTexts, stack: Option<&[u8]>, part: Option<&[u8]>) -> Option<bool> {
    stack.zip(part).map_or(Some(false), |(stack, part)| stacks.has(stack, part))
}

/// An argument as SQLite would spell it.
pub(super) fn as_text(argument: ValueRef<'_>) -> Option<std::borrow::Cow<'_, [u8]>> {
    match argument {
        ValueRef::Null => None,
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(bytes.into()),
        ValueRef::Integer(value) => Some(value.to_string().into_bytes().into()),
        ValueRef::Real(value) => Some(format!("{value:?}").into_bytes().into()),
    }
}

pub(super) fn register(database: &Connection, stacks: &Arc<StackTexts>, limits: &Limits) -> Result<()> {
    add_stack_function(database, stacks, "stack_leaf", 1, |frames, _| {
        Ok(frames.last().map(|&name| name.to_owned()))
    })?;
    add_stack_function(database, stacks, "stack_depth", 1, |frames, _| Ok(Some(frames.len() as i64)))?;
    add_stack_function(database, stacks, "stack_frame", 2, frame_at)?;
    let stacks = AssertUnwindSafe(stacks.clone());
    database.create_scalar_function(STACK_HAS, 2, PURE, move |call| {
        let stack = as_text(call.get_raw(0));
        let part = as_text(call.get_raw(1));
        stack_has(&stacks, stack.as_deref(), part.as_deref()).ok_or_else(|| failure(NOT_A_STACK))
    })?;
    database.create_scalar_function("regexp", 2, PURE, |call| {
        let compile =
            |pattern: ValueRef<'_>| -> std::result::Result<_, Box<dyn std::error::Error + Send + Sync>> {
                Ok(RegexBuilder::new(pattern.as_str()?).case_insensitive(true).build()?)
            };
        let pattern = call.get_or_create_aux(0, compile)?;
        Ok(as_text(call.get_raw(1)).map(|text| pattern.is_match(&String::from_utf8_lossy(&text))))
    })?;
    database.create_aggregate_function("percentile", 2, PURE, Percentile(limits.clone()))
}

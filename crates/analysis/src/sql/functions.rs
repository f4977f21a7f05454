//! Functions for stacks, `regexp` and `percentile`.

use regex::RegexBuilder;
use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::{Connection, Error, Result};

fn frames(call: &Context<'_>) -> Result<Option<Vec<String>>> {
    let parse = |text: String| {
        serde_json::from_str(&text)
            .map_err(|_| Error::UserFunctionError("its first argument is not a stack".into()))
    };
    call.get::<Option<String>>(0)?.map(parse).transpose()
}

struct Percentile;

impl Aggregate<(Vec<f64>, f64), Option<f64>> for Percentile {
    fn init(&self, call: &mut Context<'_>) -> Result<(Vec<f64>, f64)> {
        Ok((Vec::new(), call.get(1)?))
    }

    fn step(&self, call: &mut Context<'_>, (values, _): &mut (Vec<f64>, f64)) -> Result<()> {
        values.extend(call.get::<Option<f64>>(0)?);
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, state: Option<(Vec<f64>, f64)>) -> Result<Option<f64>> {
        Ok(state.and_then(|(mut values, percent)| crate::pivot::percentile(&mut values, percent)))
    }
}

pub fn register(database: &Connection) -> Result<()> {
    let pure = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    database.create_scalar_function("stack_leaf", 1, pure, |call| {
        Ok(frames(call)?.and_then(|mut frames| frames.pop()))
    })?;
    database.create_scalar_function("stack_depth", 1, pure, |call| {
        Ok(frames(call)?.map(|frames| frames.len() as i64))
    })?;
    database.create_scalar_function("stack_frame", 2, pure, |call| {
        let position = call.get::<i64>(1)? as isize;
        let frame = |frames: Vec<String>| {
            frames
                .get(if position < 0 {
                    frames.len().checked_add_signed(position)?
                } else {
                    position as usize
                })
                .cloned()
        };
        Ok(frames(call)?.and_then(frame))
    })?;
    database.create_scalar_function("stack_has", 2, pure, |call| {
        let part = call.get::<String>(1)?.to_lowercase();
        Ok(frames(call)?
            .is_some_and(|frames| frames.iter().any(|frame| frame.to_lowercase().contains(&part))))
    })?;
    database.create_scalar_function("regexp", 2, pure, |call| {
        let pattern = call.get_or_create_aux(
            0,
            |pattern| -> std::result::Result<_, Box<dyn std::error::Error + Send + Sync>> {
                Ok(RegexBuilder::new(pattern.as_str()?).case_insensitive(true).build()?)
            },
        )?;
        Ok(call.get_raw(1).as_str().ok().map(|text| pattern.is_match(text)))
    })?;
    database.create_aggregate_function("percentile", 2, pure, Percentile)
}

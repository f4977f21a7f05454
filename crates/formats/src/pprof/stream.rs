//! Reads a profile a part at a time. Its samples are most of it, and need tables that may come after them.

use prost::Message;
use prost::encoding::{DecodeContext, decode_key, skip_field};
use rayon::prelude::*;
use tracewell_base::Input;

use super::schema::{Profile, Sample};
use crate::error::{Error, Result};

const BLOCK_BYTES: usize = 256 << 10;
/// The number of `Profile::samples`.
const SAMPLES: u32 = 2;

fn damaged(cause: prost::DecodeError) -> Error {
    Error::Invalid(format!("this pprof profile is damaged or cut short: {cause}"))
}

/// A field of the profile.
struct Field<'a> {
    number: u32,
    whole: &'a [u8],
    /// What follows its key.
    value: &'a [u8],
}

fn first_field(bytes: &[u8]) -> std::result::Result<Field<'_>, prost::DecodeError> {
    let mut value = bytes;
    let (number, wire_type) = decode_key(&mut value)?;
    let mut rest = value;
    skip_field(wire_type, number, &mut rest, DecodeContext::default())?;
    Ok(Field { number, whole: &bytes[..bytes.len() - rest.len()], value })
}

fn each_run(input: &Input, mut visit: impl FnMut(&[Field<'_>]) -> Result<()>) -> Result<()> {
    let mut start = 0;
    let mut block_bytes = BLOCK_BYTES;
    while start < input.len() {
        let block = input.read_at_most(start, block_bytes)?;
        let mut fields = Vec::new();
        let mut rest = &block[..];
        while !rest.is_empty() {
            match first_field(rest) {
                Ok(field) => {
                    rest = &rest[field.whole.len()..];
                    fields.push(field);
                }
                Err(cause) if start + block.len() as u64 == input.len() => return Err(damaged(cause)),
                Err(_) => break,
            }
        }
        visit(&fields)?;
        start += (block.len() - rest.len()) as u64;
        block_bytes = if fields.is_empty() { block_bytes.saturating_mul(2) } else { BLOCK_BYTES };
    }
    Ok(())
}

pub fn all_but_samples(input: &Input) -> Result<Profile> {
    let mut profile = Profile::default();
    each_run(input, |fields| {
        let mut others = fields.iter().filter(|field| field.number != SAMPLES);
        others.try_for_each(|field| profile.merge(field.whole)).map_err(damaged)
    })?;
    Ok(profile)
}

/// All cores decode them, and `visit` gets them in order.
pub fn each_sample(input: &Input, mut visit: impl FnMut(&Sample)) -> Result<()> {
    // Kept for the room in their vectors.
    let mut samples = Vec::new();
    each_run(input, |fields| {
        let values: Vec<_> =
            fields.iter().filter(|field| field.number == SAMPLES).map(|field| field.value).collect();
        samples.resize_with(values.len(), Sample::default);
        let decode = |(sample, value): (&mut Sample, &[u8])| {
            sample.clear();
            sample.merge_length_delimited(value)
        };
        samples.par_iter_mut().zip(values).try_for_each(decode).map_err(damaged)?;
        samples.iter().for_each(&mut visit);
        Ok(())
    })
}

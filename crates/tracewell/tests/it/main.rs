//! Tests of the built program.

mod commands;
mod etl;
mod files;
mod formats;
mod record;
mod stacks;
mod support;
mod symbols;

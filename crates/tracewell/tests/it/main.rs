//! Tests of the built program.

mod commands;
mod etl;
mod files;
mod record;
mod stacks;
mod support;
mod symbols;

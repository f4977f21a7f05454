//! Tests of the built program.

mod commands;
mod files;
mod record;
mod support;

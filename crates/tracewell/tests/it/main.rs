//! Tests of the built program.

mod build;
mod commands;
mod counter_logs;
mod etl;
mod explain;
mod files;
mod formats;
mod record;
mod scene;
mod stacks;
mod support;
mod symbols;
mod tables;
#[cfg(feature = "viewer")]
mod viewer;

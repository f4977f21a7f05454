//! Tests of the built program.

mod build;
mod commands;
mod compat;
mod counter_logs;
mod dotnet;
mod etl;
mod explain;
mod extensions;
mod files;
mod fleet;
mod formats;
mod heap;
mod library;
mod net_memory;
mod record;
mod scene;
mod size;
mod stacks;
mod support;
mod symbols;
mod tables;
#[cfg(feature = "viewer")]
mod viewer;
mod windows;

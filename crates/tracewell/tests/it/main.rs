//! Tests of the built program.

mod archives;
mod build;
mod chains;
mod commands;
mod compat;
mod counter_logs;
mod cut_json;
#[cfg(target_os = "linux")]
mod damage;
mod dotnet;
mod etl;
mod event_fields;
mod every_table;
mod explain;
mod extensions;
#[cfg(target_os = "linux")]
mod faults;
mod files;
mod fleet;
mod formats;
mod frames;
mod hand_written;
mod heap;
mod inert;
mod library;
#[cfg(target_os = "linux")]
mod limits;
mod locks;
mod misleading;
mod net_memory;
mod old_formats;
mod overwriting;
mod planted;
mod record;
mod requests;
mod same_data;
#[cfg_attr(
    not(target_os = "linux"),
    expect(dead_code, reason = "most are for tests that need a cap on memory")
)]
mod samples;
mod scene;
mod scrub;
mod sending;
mod size;
mod sql;
mod stacks;
mod support;
mod symbols;
mod tables;
mod totals;
#[cfg(feature = "viewer")]
mod viewer;
mod windows;

//! Knows what an action wrote. xperf's layouts leave no room for a mark of ours, so each is known by how it begins.

use regex::Regex;

use super::lines::{PROCESS, header};
use super::{boot, butterfly};

/// How the actions begin that have no line of column names first.
const STARTS: [&str; 8] = [
    "BeginHeader\n",
    butterfly::PAGE_START,
    boot::XML_START,
    "QD/I: other requests",
    "Number of Processors : ",
    "OS Version           : ",
    "Start time (UTC)     : ",
    "Total # Lost Buffers : ",
];
const FIRST_COLUMNS: [&str; 10] = [
    "Start Time",
    "StartTime",
    "Mark Type",
    "Alloc #",
    PROCESS,
    "CPU Time (us)",
    "TimeStamp",
    "Count",
    "FileName",
    "Service Name",
];
/// The starts of `dpcisr`, `sysconfig` and `process -tree`.
const SHAPES: &str = concat!(
    r"\A(?:\n?-+\n\w+ Info\n-+\nCPU Usage from ",
    r"|\n.+\n    .{24,}: ",
    r"|\S* \(\d+\)(?:, .*)?\n(?:.* \(\d+\)(?:, .*)?\n)*(?:.*\z|\|   ))"
);

pub fn recognises(head: &str) -> bool {
    STARTS.iter().any(|start| head.starts_with(start))
        || begins_with_column_names(head.trim_start_matches('\n'))
        || Regex::new(SHAPES).is_ok_and(|shapes| shapes.is_match(head))
}

/// A user's own table may have the same names, but not our padding.
fn begins_with_column_names(head: &str) -> bool {
    let names: Vec<&str> = head.lines().next().unwrap_or_default().split(',').map(str::trim).collect();
    let mut ours = Vec::new();
    FIRST_COLUMNS.contains(&names[0])
        && header(&mut ours, &names).is_ok()
        && head.as_bytes().starts_with(&ours)
}

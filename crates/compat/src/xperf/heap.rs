//! The action `heap`: for each stack, the blocks that it took, and those of them that were never freed.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use tracewell_analysis::views::net_memory::NET_HEAP;
use tracewell_query::Row;

use super::lines::{cell, header, line, or_empty};
use super::report::{Report, one_of};
use crate::tool::wrong;

const MEASURES: [&str; 2] = ["sum(count)", "sum(bytes)"];

#[derive(Clone, Copy, Default)]
struct Blocks {
    count: i64,
    bytes: i64,
}

impl Blocks {
    fn of(sums: Row<'_>) -> Self {
        Self { count: sums.int("sum_count").unwrap_or(0), bytes: sums.int("bytes").unwrap_or(0) }
    }
}

#[derive(Clone, Copy, Default)]
struct Sums {
    taken: Blocks,
    outstanding: Blocks,
}

fn sort_key(report: &Report<'_>) -> Result<fn(&Sums) -> i64> {
    Ok(match report.arguments("stacks").first().map(|key| key.to_lowercase()).as_deref() {
        None | Some("so") => |sums| sums.outstanding.bytes,
        Some("soc") => |sums| sums.outstanding.count,
        Some("st") => |sums| sums.taken.bytes,
        Some("stc") => |sums| sums.taken.count,
        Some(_) => return Err(wrong("-stacks sorts by so, soc, st or stc")),
    })
}

fn write_sums(out: &mut dyn Write, sums: Option<Sums>, label: String) -> Result<()> {
    let mut cells = Vec::new();
    for blocks in [sums.map(|sums| sums.taken), sums.map(|sums| sums.outstanding)] {
        cells.push(or_empty(blocks.map(|blocks| blocks.count)));
        cells.push(or_empty(blocks.map(|blocks| format!("{:.1}", blocks.bytes as f64 / 1024.0))));
    }
    cells.push(label);
    line(out, &cells)
}

pub fn run(report: &Report<'_>, out: &mut dyn Write) -> Result<()> {
    let sort_key = sort_key(report)?;
    let top = report.option("top").map_or(Ok(usize::MAX), |top| top.number())?;
    let of_processes = match report.arguments("pid") {
        [] => Vec::new(),
        pids => vec![one_of("pid", pids)],
    };
    let blocks = report.rows_where(&NET_HEAP, &of_processes)?;
    let taken = blocks.clone().matching(&["count = 1"])?;
    let outstanding = blocks.matching(&["unmatched = 0"])?;

    header(out, &["Alloc #", "Alloc KB", "Out #", "Out KB", "Stack"])?;
    if !report.has("totals") {
        let mut by_stack = BTreeMap::<String, Sums>::new();
        for row in taken.sum_up(&["stack"], &MEASURES)?.iter() {
            by_stack.entry(cell(row, "stack")).or_default().taken = Blocks::of(row);
        }
        for row in outstanding.sum_up(&["stack"], &MEASURES)?.iter() {
            by_stack.entry(cell(row, "stack")).or_default().outstanding = Blocks::of(row);
        }
        let mut stacks: Vec<(String, Sums)> = by_stack.into_iter().collect();
        stacks.sort_by_key(|(_, sums)| Reverse(sort_key(sums)));
        for (stack, sums) in stacks.into_iter().take(top) {
            write_sums(out, Some(sums), stack)?;
        }
    }
    let total = Sums {
        taken: taken.sum_up(&[], &MEASURES)?.first().map(Blocks::of).unwrap_or_default(),
        outstanding: outstanding.sum_up(&[], &MEASURES)?.first().map(Blocks::of).unwrap_or_default(),
    };
    write_sums(out, report.was_recorded(&NET_HEAP, &of_processes)?.then_some(total), "TOTAL".into())
}

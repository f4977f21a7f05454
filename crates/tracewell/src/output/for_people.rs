//! Aligned columns, with units, cut to the terminal's width.

use std::io::Write;
use std::ops::ControlFlow;

use anyhow::Result;
use console::{Alignment, measure_text_width, pad_str};
use tracewell_analysis::views::counters;
use tracewell_base::printable;
use tracewell_model::Batch;
use tracewell_query::{Field, FieldKind, Picks, Role, Unit, Value};

use super::shortening::{keeping_start, shortened};
use super::{Listing, human};

/// Only the last column may be wider.
const MAX_COLUMN_WIDTH: usize = 60;
/// With less room than this, the last column's start is as good as its end.
const MIN_LAST_WIDTH: usize = 16;
/// A deeper tree is drawn as if it began again, with the depth as a number.
const MAX_INDENT: usize = 40;
const BETWEEN: &str = "  ";

pub fn terminal_width() -> Option<usize> {
    console::Term::stdout().size_checked().map(|(_, columns)| usize::from(columns))
}

/// The widths of a table's columns. They only grow, so that rows which come later line up.
pub struct Layout {
    /// Of a whole line.
    limit: Option<usize>,
    widths: Vec<usize>,
}

impl Layout {
    pub fn new(limit: Option<usize>) -> Self {
        Self { limit, widths: Vec::new() }
    }

    /// The heading and up to `top` rows, and whether there are more.
    pub fn lines(&mut self, listing: &Listing, top: usize) -> Result<(Vec<String>, bool)> {
        let scan = &listing.scan;
        let shown = listing.fields_for_people()?;
        let mut picks = Picks::default();
        let columns: Vec<_> = shown.iter().map(|&field| (scan.field(field), picks.add(field))).collect();
        let depth =
            picks.add_optional(scan.relation.role(Role::Depth).filter(|depth| !shown.contains(depth)));
        let counter = scan.relation.role(Role::Reading).and(scan.relation.role(Role::Action));
        let counter = counter.map(|field| (scan.field(field), picks.add(field)));

        let mut lines: Vec<Vec<String>> = vec![columns.iter().map(|(field, _)| heading(field)).collect()];
        let is_cut = scan.run(picks.fields(), std::convert::identity, |batch: Batch| {
            for row in 0..batch.rows {
                if lines.len() > top {
                    return ControlFlow::Break(());
                }
                let counter = counter.map(|(field, pick)| field.value(&batch[pick], row).to_string());
                let cells = columns
                    .iter()
                    .map(|&(field, pick)| cell(field, field.value(&batch[pick], row), counter.as_deref()));
                let mut line: Vec<_> = cells.collect();
                if let Some((name, depth)) =
                    line.last_mut().zip(depth.and_then(|depth| batch[depth].int(row)))
                {
                    name.insert_str(0, &indent(depth as usize));
                }
                lines.push(line);
            }
            ControlFlow::Continue(())
        })?;

        self.widths.resize(columns.len(), 0);
        for (column, width) in self.widths.iter_mut().enumerate() {
            let widest = lines.iter().map(|line| measure_text_width(&line[column])).fold(*width, usize::max);
            *width = widest.min(MAX_COLUMN_WIDTH);
        }
        let fields: Vec<&Field> = columns.iter().map(|&(field, _)| field).collect();
        Ok((lines.iter().map(|line| self.aligned(&fields, line)).collect(), is_cut.is_some()))
    }

    fn aligned(&self, fields: &[&Field], cells: &[String]) -> String {
        let mut line = String::new();
        for (column, ((field, text), &width)) in fields.iter().zip(cells).zip(&self.widths).enumerate() {
            let cut = |width| match field.kind {
                // A stack is shown from its innermost frame.
                FieldKind::Stack(_) | FieldKind::StackNode(_) | FieldKind::Json => keeping_start(text, width),
                _ => shortened(text, width),
            };
            match (field.unit(), self.limit) {
                (Some(_), _) => line += &pad_str(text, width, Alignment::Right, None),
                _ if column + 1 < fields.len() => line += &pad_str(&cut(width), width, Alignment::Left, None),
                (_, Some(limit)) => {
                    line += &cut(limit.saturating_sub(measure_text_width(&line)).max(MIN_LAST_WIDTH))
                }
                (_, None) => line += text,
            }
            line += BETWEEN;
        }
        keeping_start(line.trim_end(), self.limit.unwrap_or(usize::MAX))
    }

    pub fn write(mut self, out: &mut dyn Write, listing: &Listing, top: usize) -> Result<()> {
        let (lines, is_cut) = self.lines(listing, top)?;
        lines.iter().try_for_each(|line| writeln!(out, "{line}"))?;
        if is_cut {
            let all = human::count(listing.scan.count()? as f64);
            writeln!(out, "The first {top} of {all} rows; `--top 0` shows all.")?;
        }
        Ok(())
    }
}

fn indent(depth: usize) -> String {
    let spaces = " ".repeat(depth % MAX_INDENT);
    if depth < MAX_INDENT { spaces } else { format!("{spaces}[{depth}] ") }
}

fn heading(field: &Field) -> String {
    let name = printable(&field.name);
    let stem = field.unit().and_then(Unit::suffix).and_then(|suffix| name.strip_suffix(suffix));
    match (field.unit(), stem) {
        (Some(Unit::Time), _) => format!("{} (s)", stem.unwrap_or(&name)),
        // Without its unit, this one would be taken for the number of a CPU.
        (Some(Unit::Duration), Some("cpu")) => "cpu time".into(),
        (Some(Unit::Percent), Some(stem)) => format!("{stem} %"),
        (_, stem) => stem.unwrap_or(&name).into(),
    }
}

/// `counter` names the counter that the row is of, which gives a reading its unit.
fn cell(field: &Field, value: Value<'_>, counter: Option<&str>) -> String {
    let counter = counter.filter(|_| field.role == Some(Role::Reading) && field.unit() == Some(Unit::Count));
    match (value, counter.map(counters::unit_of).or(field.unit()).unwrap_or(Unit::Identifier)) {
        (Value::Null, _) => String::new(),
        (Value::Bool(value), _) => if value { "yes" } else { "no" }.into(),
        (Value::Number(number), Unit::Percent) if counter.is_some() => {
            format!("{}%", human::percent(number.as_f64()))
        }
        (Value::Number(number), unit) => human::exact_number(number, unit),
        (Value::Text(text) | Value::Json(text), _) => printable(&text).into(),
        // The innermost frames say most, and the line may be cut.
        (Value::Stack(frames), _) => printable(&human::brief_stack(&frames).join(" < ")).into(),
    }
}

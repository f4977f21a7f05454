//! Aligned columns, with units, cut to the terminal's width.

use std::io::Write;
use std::ops::ControlFlow;

use anyhow::Result;
use console::{Alignment, measure_text_width, pad_str, truncate_str};
use tracewell_base::printable;
use tracewell_query::{Field, Role, Unit, Value};

use super::{Listing, human};

/// Only the last column may be wider.
const MAX_COLUMN_WIDTH: usize = 60;
/// A deeper tree is drawn as if it began again, with the depth as a number.
const MAX_INDENT: usize = 40;

pub fn write(out: &mut dyn Write, listing: &Listing, top: usize) -> Result<()> {
    let relation = &listing.scan.relation;
    let mut shown = listing.fields_for_people()?;
    let fields: Vec<&Field> = shown.iter().map(|&field| &relation.fields()[field]).collect();
    let depth = relation.role(Role::Depth).filter(|depth| !shown.contains(depth));
    shown.extend(depth);

    let mut lines: Vec<Vec<String>> = vec![fields.iter().map(|field| heading(field)).collect()];
    let is_cut = listing.scan.run(&shown, std::convert::identity, |batch| {
        for row in 0..batch.rows {
            if lines.len() > top {
                return ControlFlow::Break(());
            }
            let cells = fields.iter().zip(&batch.columns);
            let mut line: Vec<_> =
                cells.map(|(field, column)| cell(field, field.value(column, row))).collect();
            if let Some((name, depth)) =
                line.last_mut().zip(batch.columns.get(fields.len()).and_then(|depth| depth.int(row)))
            {
                name.insert_str(0, &indent(depth as usize));
            }
            lines.push(line);
        }
        ControlFlow::Continue(())
    })?;

    write_aligned(out, &fields, &lines)?;
    if is_cut.is_some() {
        let all = human::count(listing.scan.count()? as f64);
        writeln!(out, "The first {top} of {all} rows; `--top 0` shows all.")?;
    }
    Ok(())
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

fn cell(field: &Field, value: Value<'_>) -> String {
    match (value, field.unit().unwrap_or(Unit::Identifier)) {
        (Value::Null, _) => String::new(),
        (Value::Bool(value), _) => if value { "yes" } else { "no" }.into(),
        (Value::Number(number), unit) => human::exact_number(number, unit),
        (Value::Text(text) | Value::Json(text), _) => printable(&text).into(),
        // The innermost frames say most, and the line may be cut.
        (Value::Stack(frames), _) => printable(&human::brief_stack(&frames).join(" < ")).into(),
    }
}

fn write_aligned(out: &mut dyn Write, fields: &[&Field], lines: &[Vec<String>]) -> Result<()> {
    let terminal_width = console::Term::stdout().size_checked().map(|(_, columns)| usize::from(columns));
    let width = |column: usize| lines.iter().map(|line| measure_text_width(&line[column])).max().unwrap_or(0);
    let widths: Vec<usize> = (0..fields.len()).map(|column| width(column).min(MAX_COLUMN_WIDTH)).collect();
    for line in lines {
        let cells = line.iter().enumerate().map(|(column, text)| match fields[column].unit() {
            Some(_) => pad_str(text, widths[column], Alignment::Right, None),
            None if column + 1 == fields.len() => text.into(),
            None => pad_str(
                text,
                widths[column],
                Alignment::Left,
                (measure_text_width(text) > widths[column]).then_some("…"),
            ),
        });
        let text = cells.collect::<Vec<_>>().join("  ");
        let text = text.trim_end();
        writeln!(out, "{}", terminal_width.map_or(text.into(), |width| truncate_str(text, width, "…")))?;
    }
    Ok(())
}

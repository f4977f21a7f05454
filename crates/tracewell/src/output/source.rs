//! A function's source, with the cost of each line.

use std::io::Write;

use anyhow::Result;
use tracewell_analysis::stacks::SourceLine;
use tracewell_analysis::{Analysis, Relation, Rows, Unit};
use tracewell_engine::Symbolizer;

use super::human;
use crate::commands::symbols::describe;

/// Lines shown around each one that has a cost.
const CONTEXT_LINES: u32 = 3;

/// `lines` says what each of `rows` stands for; they are sorted by file and line.
pub fn write_annotated(
    out: &mut dyn Write,
    analysis: &Analysis,
    symbolizer: &Symbolizer,
    (rows, lines): &(Rows, Vec<Option<&SourceLine>>),
    unit: Unit,
) -> Result<()> {
    let costs = [rows.find("exc")?, rows.find("inc")?].map(|field| &rows.batch.columns[field]);
    let known: Vec<(usize, &SourceLine)> =
        lines.iter().enumerate().filter_map(|(row, line)| Some((row, (*line)?))).collect();
    for file in known.chunk_by(|a, b| a.1.file == b.1.file) {
        let (first, mut log) = (file[0].1, Vec::new());
        let module = first.module.map(|module| &analysis.trace.names.modules[module]);
        let source = symbolizer.source(module, &first.file, &mut log);
        match &source {
            Some(source) if source.matches == Some(false) => {
                super::note(format_args!(
                    "warning: {} is not the version that was compiled, so lines may be off",
                    source.origin
                ));
            }
            Some(_) => {}
            None => {
                super::note(format_args!(
                    "warning: {} was not found; `--source-path` names a folder that has it",
                    first.file
                ));
                log.iter().for_each(|attempt| super::note(format_args!("  {}", describe(attempt))));
            }
        }
        let text: Vec<&str> = source.iter().flat_map(|source| source.text.lines()).collect();

        writeln!(out, "{} in {}", human::printable(&first.function), human::printable(&first.file))?;
        writeln!(out, "{:>10}  {:>10}  {:>6}", "exc", "inc", "line")?;
        let context = if source.is_some() { CONTEXT_LINES } else { 0 };
        let mut shown: Vec<u32> = file
            .iter()
            .flat_map(|(_, at)| at.line.saturating_sub(context)..=at.line.saturating_add(context))
            .collect();
        shown.sort_unstable();
        shown.dedup();
        for (position, &number) in shown.iter().enumerate() {
            let row = file.iter().find(|(_, at)| at.line == number).map(|&(row, _)| row);
            let code = number.checked_sub(1).and_then(|index| text.get(index as usize));
            if row.is_none() && code.is_none() {
                continue;
            }
            if source.is_some() && position > 0 && shown[position - 1] + 1 < number {
                writeln!(out, "{:>30}", "…")?;
            }
            let [exc, inc] = costs.map(|column| {
                row.and_then(|row| column.number(row)).map_or(String::new(), |cost| human::number(cost, unit))
            });
            let code = code.map_or(String::new(), |code| code.replace('\t', "    "));
            writeln!(
                out,
                "{}",
                format!("{exc:>10}  {inc:>10}  {number:>6}  {}", human::printable(&code)).trim_end()
            )?;
        }
    }
    Ok(())
}

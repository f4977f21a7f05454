//! A function's source, with the cost of each line.

use std::io::Write;

use anyhow::Result;
use tracewell_analysis::stacks::FileCosts;
use tracewell_analysis::{Analysis, Unit};
use tracewell_engine::Symbolizer;

use super::{human, note};

/// Lines shown around each one that has a cost.
const CONTEXT_LINES: u32 = 3;

pub fn write_annotated(
    out: &mut dyn Write,
    analysis: &Analysis,
    symbolizer: &Symbolizer,
    file: &FileCosts<'_>,
    unit: Unit,
) -> Result<()> {
    let (place, mut log) = (file.place, Vec::new());
    let source = symbolizer.source(
        place.module.map(|module| &analysis.trace.names.modules[module]),
        &place.file,
        &mut log,
    );
    match &source {
        Some(source) if source.matches == Some(false) => {
            note(format_args!(
                "warning: {} is not the version that was compiled, so lines may be off",
                source.origin
            ));
        }
        Some(_) => {}
        None => {
            note(format_args!(
                "warning: {} was not found; `--source-path` names a folder that has it",
                place.file
            ));
            log.iter().for_each(|attempt| note(format_args!("  {attempt}")));
        }
    }

    writeln!(out, "{} in {}", human::printable(&place.function), human::printable(&place.file))?;
    writeln!(out, "{:>10}  {:>10}  {:>6}", "exc", "inc", "line")?;
    let mut previous = None;
    for line in file.annotate(source.as_ref().map(|source| &*source.text), CONTEXT_LINES) {
        if previous.replace(line.line).is_some_and(|previous| previous + 1 < line.line) && source.is_some() {
            writeln!(out, "{:>30}", "…")?;
        }
        let [exc, inc] =
            [line.exc, line.inc].map(|cost| cost.map_or(String::new(), |cost| human::number(cost, unit)));
        let code = line.text.unwrap_or_default().replace('\t', "    ");
        writeln!(
            out,
            "{}",
            format!("{exc:>10}  {inc:>10}  {:>6}  {}", line.line, human::printable(&code)).trim_end()
        )?;
    }
    Ok(())
}

//! A function's source, with the cost of each line.

use std::io::Write;

use anyhow::Result;
use tracewell_answers::SourceFile;
use tracewell_base::printable;
use tracewell_query::Unit;

use super::{human, note};

/// Lines shown around each one that has a cost.
pub const CONTEXT_LINES: u32 = 3;

pub fn write_annotated(out: &mut dyn Write, source: &SourceFile, unit: Unit) -> Result<()> {
    match &source.origin {
        Some(origin) if source.matches == Some(false) => {
            note(format_args!("warning: {origin} is not the version that was compiled, so lines may be off"));
        }
        Some(_) => {}
        None => {
            note(format_args!(
                "warning: {} was not found; `--source-path` names a folder that has it",
                source.file
            ));
            source.tried.iter().for_each(|attempt| note(format_args!("  {attempt}")));
        }
    }

    writeln!(out, "{} in {}", printable(&source.function), printable(&source.file))?;
    writeln!(out, "{:>10}  {:>10}  {:>6}", "exc", "inc", "line")?;
    let mut previous = None;
    for line in &source.lines {
        if previous.replace(line.line).is_some_and(|previous| previous + 1 < line.line)
            && source.origin.is_some()
        {
            writeln!(out, "{:>30}", "…")?;
        }
        let [exc, inc] =
            [line.exc, line.inc].map(|cost| cost.map_or(String::new(), |cost| human::number(cost, unit)));
        let code = line.text.as_deref().unwrap_or_default().replace('\t', "    ");
        writeln!(
            out,
            "{}",
            format!("{exc:>10}  {inc:>10}  {:>6}  {}", line.line, printable(&code)).trim_end()
        )?;
    }
    Ok(())
}

//! Where a result goes: to standard output, or to a file that appears whole and replaces only its own kind.

use std::io::{BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tracewell_answers::listing::{is_our_arrow, is_our_parquet};
use tracewell_base::Input;
use tracewell_engine::{Export, OutputKind, Overwriting};
use tracewell_query::Error;

use super::stacks::StackFormat;
use super::{Format, Listing, to_stdout};

/// Enough of a text to hold its heading.
const HEAD_BYTES: u64 = 1 << 16;
const EARLIER_TEXT: &str = "an earlier output of this kind";

pub enum Destination {
    Stdout,
    File(PathBuf, Overwriting),
}

impl Destination {
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::Stdout => None,
            Self::File(path, _) => Some(path),
        }
    }

    /// Refuses what it can before the work begins. A text is known by its heading, which comes with the work.
    pub fn check(&self, format: StackFormat) -> Result<()> {
        let Self::File(path, overwriting) = self else {
            return format.of_rows().map_or(Ok(()), Format::check_stdout);
        };
        let check = |kind, is_ours: fn(&Input) -> bool| {
            overwriting.check_text(path, kind, |_| Input::open(path).is_ok_and(|file| is_ours(&file)))
        };
        Ok(match format {
            StackFormat::Folded => overwriting.check(path, OutputKind::Export(Export::Folded)),
            StackFormat::Parquet => check("a Parquet table that Tracewell wrote", is_our_parquet),
            StackFormat::Arrow => check("an Arrow table that Tracewell wrote", is_our_arrow),
            _ => overwriting.check_text(path, EARLIER_TEXT, |_| true),
        }?)
    }

    /// Call [`Self::check`] first.
    pub fn write(&self, format: StackFormat, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let Self::File(path, overwriting) = self else { return to_stdout(write) };
        let outcome = tracewell_base::write_atomically(path, |file| -> Result<()> {
            let mut out = BufWriter::new(&mut *file);
            write(&mut out)?;
            out.into_inner().map_err(std::io::IntoInnerError::into_error)?;
            if !matches!(format, StackFormat::Folded | StackFormat::Parquet | StackFormat::Arrow) {
                let mut head = Vec::new();
                file.rewind()?;
                file.take(HEAD_BYTES).read_to_end(&mut head)?;
                let is_alike = |earlier: &str| format.is_alike(earlier, &String::from_utf8_lossy(&head));
                overwriting.check_text(path, EARLIER_TEXT, is_alike)?;
            }
            Ok(())
        });
        match outcome {
            Err(error) if error.is::<std::io::Error>() => Err(error).context(path.display().to_string()),
            outcome => outcome,
        }
    }

    /// For a command that gives rows. A file is for programs, and unless `asked` says otherwise its name says how.
    pub fn for_rows(self, asked: Format, top: Option<usize>) -> Result<Printer> {
        let format = match self.file() {
            Some(path) if asked == Format::Table => {
                StackFormat::of_name(path).and_then(StackFormat::of_rows).ok_or_else(|| {
                    Error::Request(format!(
                        "the name `{}` does not say what to write; add --format with csv, json, parquet or arrow",
                        path.display()
                    ))
                })?
            }
            _ => asked,
        };
        self.check(format.into())?;
        Ok(Printer { destination: self, format, top })
    }
}

/// A destination that was checked, and how rows are written to it.
pub struct Printer {
    destination: Destination,
    format: Format,
    top: Option<usize>,
}

impl Printer {
    /// If so, it prints to standard output.
    pub fn is_for_people(&self) -> bool {
        self.format == Format::Table
    }

    pub fn print(&self, listing: &Listing) -> Result<()> {
        self.destination.write(self.format.into(), |out| self.format.write(out, listing, self.top))
    }
}

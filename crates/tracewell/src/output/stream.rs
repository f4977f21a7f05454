//! One table whose rows come a few at a time.

use anyhow::{Result, bail};
use tracewell_answers::listing::{write_csv, write_csv_rows, write_json_rows};
use tracewell_query::Error;

use super::{Format, FormatArgs, Layout, Listing, terminal_width, to_stdout};

const NOT_IN_PIECES: &str = "Parquet and Arrow cannot be read until they end; use --format csv or json";

pub struct Stream {
    format: Format,
    layout: Layout,
    /// How many more rows are wanted.
    room: usize,
    has_begun: bool,
}

impl Stream {
    pub fn new(args: &FormatArgs) -> Result<Self> {
        if args.format.is_binary() {
            bail!(Error::Request(NOT_IN_PIECES.into()));
        }
        let room = args.top.filter(|&top| top > 0).unwrap_or(usize::MAX);
        Ok(Self { format: args.format, layout: Layout::new(terminal_width()), room, has_begun: false })
    }

    pub fn is_full(&self) -> bool {
        self.room == 0
    }

    pub fn print(&mut self, listing: &Listing) -> Result<()> {
        let rows = listing.scan.count()?.min(self.room);
        if rows == 0 {
            return Ok(());
        }
        self.room -= rows;
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        to_stdout(|out| match self.format {
            Format::Table => {
                let (lines, _) = self.layout.lines(listing, rows)?;
                Ok(lines.iter().skip(usize::from(!is_first)).try_for_each(|line| writeln!(out, "{line}"))?)
            }
            Format::Csv if is_first => write_csv(out, listing, rows),
            Format::Csv => write_csv_rows(out, listing, rows),
            Format::Json => {
                out.write_all(if is_first { b"[" } else { b"" })?;
                write_json_rows(out, listing, rows, is_first)
            }
            Format::Parquet | Format::Arrow => bail!(NOT_IN_PIECES),
        })
    }

    pub fn finish(self) -> Result<()> {
        match self.format {
            Format::Json => {
                to_stdout(|out| Ok(writeln!(out, "{}\n]", if self.has_begun { "" } else { "[" })?))
            }
            _ => Ok(()),
        }
    }
}

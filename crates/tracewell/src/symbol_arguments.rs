//! Where symbols and sources are looked for.

use std::path::PathBuf;
use std::time::Duration;

use tracewell_answers::Subject;
use tracewell_base::parse_time;
use tracewell_engine::SymbolOptions;

use crate::output::{self, human};

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Symbols")]
pub struct SymbolArgs {
    /// Look up no symbols; names held in the trace stay
    #[arg(long)]
    no_symbols: bool,
    /// Folders and servers, in the form of _NT_SYMBOL_PATH and searched before it
    #[arg(long, value_name = "PATH")]
    symbol_path: Vec<String>,
    /// Download Windows' own symbols from Microsoft's server
    #[arg(long, conflicts_with = "no_symbols")]
    microsoft_symbols: bool,
    /// Download debug information from the servers that DEBUGINFOD_URLS names
    #[arg(long, conflicts_with = "no_symbols")]
    debuginfod: bool,
    /// How long a server may stay silent [default: 15; for debuginfod, DEBUGINFOD_TIMEOUT or 90]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    symbol_timeout: Option<i64>,
    /// A folder of source files, searched before _NT_SOURCE_PATH
    #[arg(long, value_name = "FOLDER")]
    source_path: Vec<PathBuf>,
    /// Download source files from the addresses that a PDB's SourceLink gives
    #[arg(long)]
    fetch_source: bool,
}

impl SymbolArgs {
    pub fn is_wanted(&self) -> bool {
        !self.no_symbols
    }

    pub fn options(&self) -> SymbolOptions {
        let mut configured = SymbolOptions::from_environment().searching_first(&self.symbol_path.join(";"));
        if self.debuginfod {
            configured = configured.with_offered_servers();
        }
        SymbolOptions {
            use_microsoft_server: self.microsoft_symbols,
            timeout: self.symbol_timeout.map(|time_ns| Duration::from_nanos(time_ns.max(1).unsigned_abs())),
            source_folders: [&self.source_path[..], &configured.source_folders].concat(),
            fetches_source: self.fetch_source,
            ..configured
        }
    }

    /// Says how to get names for Windows' own code, if it has none and the server was not tried.
    pub fn offer_microsoft(&self, subject: &Subject) {
        let unnamed = subject.unnamed_windows_modules();
        if unnamed > 0 && !self.no_symbols && !self.microsoft_symbols {
            output::note(format_args!(
                "{} of Windows lack names: `--microsoft-symbols` downloads them, and `tracewell symbols` shows where each was looked for.",
                human::counted(unnamed as f64, "module")
            ));
        }
    }
}

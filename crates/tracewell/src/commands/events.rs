use std::process::ExitCode;

use anyhow::Result;
use tracewell_analysis::views::all_events::ALL_EVENTS;

use crate::arguments::TraceArgs;
use crate::row_arguments::RowArgs;

#[derive(clap::Args)]
pub struct Args {
    /// Only events whose provider, or table, matches this regular expression
    #[arg(long, value_name = "PATTERN")]
    provider: Option<String>,
    /// Only events whose name matches this regular expression
    #[arg(long, value_name = "PATTERN")]
    name: Option<String>,
    /// Only events whose fields hold this text
    #[arg(long)]
    text: Option<String>,
    /// Show each event's stack in a table too
    #[arg(long)]
    stacks: bool,
    #[command(flatten)]
    rows: RowArgs,
    #[command(flatten)]
    trace: TraceArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    // The fields are searched as JSON, in which `\` and `"` are escaped.
    let text = args.text.as_deref().map(|text| serde_json::Value::from(text).to_string());
    let quoted = |pattern: &Option<String>| pattern.as_ref().map(|pattern| format!("\"{pattern}\""));
    let tests =
        [("provider ~", quoted(&args.provider)), ("event ~", quoted(&args.name)), ("fields contains", text)];
    let conditions =
        tests.into_iter().filter_map(|(test, value)| Some(format!("{test} {}", value?))).collect();
    args.rows.print(&ALL_EVENTS, &args.trace, args.stacks.then_some("stack"), conditions)?;
    Ok(ExitCode::SUCCESS)
}

//! What this machine can record: `doctor` and `providers`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use tracewell_record::counters::COUNTERS;
use tracewell_record::flags::{self, GROUPS, ON_LINUX, PRESETS};
use tracewell_record::provider::{Source, wildcard};
use tracewell_record::{Check, Listed};

use crate::output;
use crate::output::plain::{PlainArgs, PlainFormat};

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// Record a known workload in every way, and check each result against its known answer
    #[arg(long)]
    self_test: bool,
    /// Leave this zip for a bug report: the results, and the scrubbed recordings of the workload alone
    #[arg(long, value_name = "FILE", requires = "self_test")]
    report: Option<PathBuf>,
    #[command(flatten)]
    format: PlainArgs,
}

/// It fails if not even CPU time can be recorded.
pub fn doctor(DoctorArgs { self_test, report, format }: &DoctorArgs) -> Result<ExitCode> {
    if *self_test {
        return crate::self_test::run(report.as_deref(), format);
    }
    let checks = tracewell_record::examine()?;
    let row = |Check { source, problem }: &Check| {
        let (cause, remedy) = problem.as_ref().map(|problem| (&problem.cause, &problem.remedy)).unzip();
        json!({"source": source, "works": problem.is_none(), "problem": cause, "remedy": remedy})
    };
    format.print(&checks.iter().map(row).collect::<Vec<_>>(), &["source", "works", "problem"])?;
    if format.format == PlainFormat::Table {
        let remedy_of = |check: &Check| check.problem.as_ref().map(|problem| problem.remedy.clone());
        let mut told = Vec::new();
        output::to_stdout(|out| {
            for remedy in checks.iter().filter_map(remedy_of) {
                if !told.contains(&remedy) {
                    let sources = checks.iter().filter(|check| remedy_of(check).as_ref() == Some(&remedy));
                    let sources: Vec<_> = sources.map(|check| check.source.as_str()).collect();
                    writeln!(out, "\nFor {}:\n  {remedy}", sources.join(", "))?;
                    told.push(remedy);
                }
            }
            Ok(())
        })?;
    }
    let can_sample = checks.iter().any(|check| check.source == flags::PROFILE && check.problem.is_none());
    Ok(if can_sample { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[derive(Default, clap::Args)]
pub struct ProviderArgs {
    /// Only those of this kind, or whose name holds this text; `*` and `?` are wildcards
    #[arg(value_name = "TEXT")]
    text: Option<String>,
    /// List the USDT probes and functions of this program or library instead
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    #[command(flatten)]
    format: PlainArgs,
}

pub fn providers(args: &ProviderArgs) -> Result<ExitCode> {
    let text = args.text.as_deref().unwrap_or("").to_lowercase();
    let pattern = format!("*{text}*");
    let pattern = wildcard(&pattern);
    let is_wanted = |kind: &str, name: &str| kind == text || pattern.matches(&name.to_lowercase());
    let mut rows: Vec<Value> = Vec::new();
    let mut add = |kind: &str, name: &str, description: &str| {
        rows.extend(
            is_wanted(kind, name).then(|| json!({"kind": kind, "name": name, "description": description})),
        );
    };
    let listed = if let Some(binary) = &args.binary {
        tracewell_record::list_probes(binary)?
    } else {
        PRESETS.iter().for_each(|preset| {
            add("preset", preset.name, &format!("{}: {}", preset.purpose, preset.flags().to_vec().join("+")))
        });
        ON_LINUX.iter().for_each(|(flag, description)| add("flag", flag, description));
        flags::names().skip(ON_LINUX.len()).filter(|_| cfg!(windows)).for_each(|flag| add("flag", flag, ""));
        GROUPS.iter().for_each(|(group, flags)| add("group", group, &flags.join("+")));
        COUNTERS
            .iter()
            .for_each(|(name, flag, description)| add("counter", name, &format!("{description} ({flag})")));
        let kind = if cfg!(windows) { "etw" } else { "tracepoint" };
        tracewell_record::list_providers(&|name| is_wanted(kind, name)).unwrap_or_else(|error| {
            output::note(format_args!("warning: {error}"));
            Vec::new()
        })
    };
    for Listed { source, fields } in listed {
        let kind = match source {
            Source::Tracepoint { .. } => "tracepoint",
            Source::Usdt { .. } => "usdt",
            Source::Function { .. } => "uprobe",
            Source::Etw { .. } => "etw",
        };
        add(kind, &source.to_string(), &fields.join(", "));
    }
    if rows.is_empty() {
        output::note("Nothing matches.");
    }
    args.format.print(&rows, &["kind", "name", "description"])?;
    Ok(ExitCode::SUCCESS)
}

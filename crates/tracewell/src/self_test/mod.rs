//! `doctor --self-test`: this program records a copy of itself through its own command line, as a user would.

mod bundle;
mod known_answers;
mod scenarios;
mod stage;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde_json::json;
use tracewell_record::Etw;
use tracewell_record::verdict::{Standing, Verdict};

use crate::output;
use crate::output::plain::{PlainArgs, PlainFormat};
use bundle::Bundle;
use scenarios::{SCENARIOS, Scenario};
use stage::Stage;

pub fn run_workload(script: &str) -> Result<ExitCode> {
    tracewell_record::workload::run(&serde_json::from_str(script)?)?;
    Ok(ExitCode::SUCCESS)
}

fn word(standing: Standing) -> &'static str {
    match standing {
        Standing::Holds => "ok",
        Standing::Fails => "FAILED",
        Standing::Skipped => "skipped",
        Standing::Noted => "noted",
    }
}

fn line(Verdict { check, standing, detail }: &Verdict) -> String {
    format!("{:<7} {check}: {}", word(*standing), tracewell_base::printable(detail))
}

fn try_scenario(
    scenario: &Scenario,
    folder: &Path,
    bundle: &mut Bundle,
    tell: &mut dyn FnMut(Verdict),
) -> Result<()> {
    let stage = Stage::new(folder.join(scenario.name))?;
    let named =
        |verdict: Verdict| Verdict { check: format!("{}, {}", scenario.name, verdict.check), ..verdict };
    match (scenario.run)(&stage) {
        Ok(verdicts) => verdicts.into_iter().map(named).for_each(tell),
        Err(error) => tell(named(Verdict::failed("recording", format_args!("{error:#}")))),
    }
    stage.clear();
    bundle.add(scenario, &stage);
    Ok(())
}

fn nothing_is_left(etw: Etw<'_>, before: &[String]) -> Verdict {
    const CHECK: &str = "the machine is as it was";
    let mut left = etw.footprint();
    left.retain(|now| !before.contains(now));
    match &left[..] {
        [] => {
            Verdict::of(CHECK, true, "no session, change of the registry or other sampling interval is left")
        }
        left => Verdict::of(CHECK, false, format!("left: {}", left.join(", "))),
    }
}

fn check_all(folder: &Path, bundle: &mut Bundle, tell: &mut dyn FnMut(Verdict)) -> Result<()> {
    let etw = tracewell_record::etw().map(|etw| (etw, etw.footprint()));
    let logging = etw.as_ref().map(|(etw, _)| etw.check_logging());
    let can_record = logging.as_ref().is_none_or(|verdict| verdict.standing == Standing::Holds);
    logging.into_iter().for_each(&mut *tell);
    for scenario in SCENARIOS.iter().filter(|scenario| !scenario.is_of_machine || etw.is_some()) {
        if can_record {
            try_scenario(scenario, folder, bundle, tell)?;
        } else {
            tell(Verdict::new(scenario.name, Standing::Skipped, "it needs a log from ETW"));
        }
    }
    if let Some((etw, before)) = etw {
        if can_record {
            etw.probe(tell);
        }
        tell(nothing_is_left(etw, &before));
    }
    Ok(())
}

pub fn run(report: Option<&Path>, format: &PlainArgs) -> Result<ExitCode> {
    if let Some(report) = report {
        ensure!(!report.exists(), "{} exists; name a new file", report.display());
        tracewell_record::check_output(report, &[], tracewell_base::Replacing::from_force(false))?;
    }
    let folder = tempfile::Builder::new().prefix("tracewell-").tempdir()?;
    let mut bundle = Bundle::default();
    let mut verdicts = Vec::new();
    check_all(folder.path(), &mut bundle, &mut |verdict| {
        if format.format == PlainFormat::Table {
            // With no reader, it must still go on to end what it started.
            _ = output::to_stdout(|out| Ok(writeln!(out, "{}", line(&verdict))?));
        }
        verdicts.push(verdict);
    })?;
    if format.format == PlainFormat::Json {
        let row = |own: &Verdict| json!({"check": own.check, "result": word(own.standing).to_lowercase(), "detail": own.detail});
        format.print(&Vec::from_iter(verdicts.iter().map(row)), &[])?;
    }
    let count = |standing| verdicts.iter().filter(|verdict| verdict.standing == standing).count();
    let [held, failed, skipped] = [Standing::Holds, Standing::Fails, Standing::Skipped].map(count);
    output::note(format_args!("{held} held, {failed} failed and {skipped} could not be run here."));
    match report {
        Some(report) => {
            bundle.write(report, &Vec::from_iter(verdicts.iter().map(line)), folder.path())?;
            output::note(format_args!("{} holds {}", report.display(), bundle::CONTENTS));
        }
        None if failed > 0 => output::note("With `--report FILE.zip` it leaves what a bug report needs."),
        None => {}
    }
    Ok(if failed == 0 && held > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

//! `xperf -i`: opens the traces, and runs each action into its file.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use tracewell_answers::Subject;
use tracewell_base::Replacing;
use tracewell_engine::{Overwriting, StagedFiles};

use super::actions::{self, Action};
use super::earlier_report;
use super::report::Report;
use crate::clauses::Clause;
use crate::files::{TextFile, is_device};
use crate::host::Host;
use crate::tool::{Tool, wrong};
use crate::traces;

/// An action as it was asked for.
struct Step<'a> {
    action: &'static Action,
    options: Vec<&'a Clause>,
    own_output: Option<&'a Path>,
}

impl<'a> Step<'a> {
    fn of(action: &'static Action) -> Self {
        Self { action, options: Vec::new(), own_output: None }
    }

    fn named(name: &str) -> Result<Self> {
        match actions::ALL.iter().find(|action| action.name.eq_ignore_ascii_case(name)) {
            Some(action) => Ok(Self::of(action)),
            None => Err(Tool::Xperf.unsupported(format_args!("the action {name}"))),
        }
    }

    fn add(&mut self, option: &'a Clause) -> Result<()> {
        if !self.action.takes(&option.name) {
            let what = format!("-{} of the action {}", option.name, self.action.name);
            return Err(Tool::Xperf.unsupported(what));
        }
        if option.name == "ao" {
            self.own_output = Some(Path::new(option.one()?));
        }
        self.options.push(option);
        Ok(())
    }

    fn write(&self, host: &dyn Host, subject: &Subject, out: &mut dyn Write) -> Result<()> {
        if let Some(view) = self.action.needs {
            host.notes(&subject.gaps(view, false)?);
            if self.action.is_silent_without && view.is_empty(&subject.analysis)? {
                return Ok(());
            }
        }
        (self.action.write)(&Report::new(host, subject, &self.options)?, out)?;
        Ok(out.flush()?)
    }
}

#[derive(Default)]
struct Request<'a> {
    files: Vec<PathBuf>,
    output: Option<&'a Path>,
    with_symbols: bool,
    replacing: Replacing,
    steps: Vec<Step<'a>>,
}

impl<'a> Request<'a> {
    fn parse(clauses: &'a [Clause]) -> Result<Self> {
        let mut request = Self::default();
        for clause in clauses {
            request.add(clause)?;
        }
        if request.files.is_empty() {
            return Err(wrong("-i takes the traces to read"));
        }
        if request.steps.is_empty() {
            request.steps.push(Step::of(&actions::DUMPER));
        }
        request.refuse_shared_files()?;
        Ok(request)
    }

    fn add(&mut self, clause: &'a Clause) -> Result<()> {
        match (&*clause.name, self.steps.last_mut()) {
            ("i", _) => self.files.extend(clause.paths()),
            ("o", _) => self.output = Some(Path::new(clause.one()?)),
            ("force", _) => {
                clause.none()?;
                self.replacing = Replacing::Anything;
            }
            ("symbols", _) => self.with_symbols = true,
            // A trace with losses or inversions is read in any case, with a warning.
            ("tle" | "tti" | "quiet", _) => {}
            ("target", _) if clause.one()?.eq_ignore_ascii_case("human") => {}
            ("a", _) => self.steps.push(Step::named(clause.one()?)?),
            (_, Some(step)) => step.add(clause)?,
            (name, None) => {
                let what = format!("-{name} {}", clause.arguments.join(" "));
                return Err(Tool::Xperf.unsupported(what.trim_end()));
            }
        }
        Ok(())
    }

    /// One report would replace the other.
    fn refuse_shared_files(&self) -> Result<()> {
        let mut taken = HashSet::new();
        for path in self.steps.iter().filter_map(|step| step.own_output).chain(self.output) {
            if !is_device(path) && !taken.insert(std::path::absolute(path)?) {
                return Err(wrong(format!(
                    "{} is named for two outputs; actions that have no -ao share the file of -o",
                    path.display()
                )));
            }
        }
        Ok(())
    }
}

fn checked<'a>(overwriting: &Overwriting, path: Option<&'a Path>) -> Result<Option<TextFile<'a>>> {
    let check = |path| TextFile::check(overwriting, path, "a report of xperf's", earlier_report::recognises);
    path.map(check).transpose()
}

pub fn run(host: &dyn Host, clauses: &[Clause]) -> Result<ExitCode> {
    let request = Request::parse(clauses)?;
    let opening = traces::opening(request.with_symbols);
    let overwriting = opening.overwriting(&request.files, request.replacing);
    let own_files: Vec<Option<TextFile<'_>>> =
        request.steps.iter().map(|step| checked(&overwriting, step.own_output)).collect::<Result<_>>()?;
    let shared_file = checked(&overwriting, request.output)?;
    let subject = traces::open(host, &opening, &request.files)?;

    let mut own_outputs = StagedFiles::default();
    let mut write_all = |shared: &mut dyn Write| {
        for (step, own_file) in request.steps.iter().zip(&own_files) {
            match own_file {
                Some(file) => file.save(&mut own_outputs, |own| step.write(host, &subject, own))?,
                None => step.write(host, &subject, shared)?,
            }
        }
        Ok(())
    };
    let mut shared_output = StagedFiles::default();
    match shared_file {
        Some(file) => file.save(&mut shared_output, write_all)?,
        None => host.to_stdout(&mut write_all)?,
    }
    own_outputs.commit()?;
    shared_output.commit()?;
    Ok(ExitCode::SUCCESS)
}

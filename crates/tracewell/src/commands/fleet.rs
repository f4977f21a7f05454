use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use tracewell_analysis::fleet::DIFFERENCE_COLUMNS;
use tracewell_answers::sets::{self, Import, Labels, Outcome};
use tracewell_answers::{Opening, Question};
use tracewell_base::Replacing;
use tracewell_engine::set::Set;
use tracewell_query::{Rows, Scan};

use crate::arguments::{OutputArgs, ReadingArgs, load};
use crate::output::destination::Printer;
use crate::output::{self, Format, FormatArgs, Listing, SortArgs, human};
use crate::stack_arguments::SourceArgs;

#[derive(clap::Subcommand)]
#[command(
    after_help = "A set's folder also serves as the FILE of `stacks`, `report costs`, `sql` and `view`."
)]
pub enum Command {
    /// Add traces to a set, skipping those that are up to date
    Import(Box<ImportArgs>),
    /// Show a function's cost across builds, hosts or days
    Trend {
        #[command(flatten)]
        set: SetArgs,
        /// The function: its whole name, or enough of it [default: the whole cost]
        #[arg(long, value_name = "NAME")]
        focus: Option<String>,
        /// build, host, date or trace
        #[arg(long, value_name = "LABEL", default_value = "build")]
        by: String,
    },
    /// List the traces in which a function costs far more or less than usual
    Outliers(SetArgs),
    /// Name the functions whose change between two groups of traces exceeds the noise from run to run
    Diff {
        #[command(flatten)]
        set: SetArgs,
        /// The traces from before, as in 'build = 41'; may be repeated
        #[arg(long, value_name = "CONDITION", required = true)]
        base: Vec<String>,
        /// The traces from after
        #[arg(long, value_name = "CONDITION", required = true)]
        test: Vec<String>,
        /// Also list the functions whose change is within the noise
        #[arg(long)]
        all: bool,
    },
}

#[derive(clap::Args)]
pub struct SetArgs {
    /// A set's folder, or PerfView's .scenarioSet.xml
    set: PathBuf,
    /// Keep the traces for which LABEL OP VALUE holds; may be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    #[command(flatten)]
    order: SortArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    format: FormatArgs,
}

#[derive(clap::Args)]
pub struct ImportArgs {
    /// Traces, folders of them, or wildcards
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The set's folder
    #[arg(short, long, value_name = "SET")]
    output: PathBuf,
    /// Make the folder a set even if it holds other files
    #[arg(long)]
    force: bool,
    /// The traces' host [default: a folder `host=NAME` in the path, or what the trace says]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Their build [default: a folder `build=NAME` in the path]
    #[arg(long, value_name = "NAME")]
    build: Option<String>,
    /// Their day [default: a folder `date=DAY` in the path, or the day of the recording in UTC]
    #[arg(long, value_name = "YYYY-MM-DD")]
    date: Option<jiff::civil::Date>,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    reading: ReadingArgs,
    #[command(flatten)]
    source: SourceArgs,
}

fn status(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Imported { .. } => "imported",
        Outcome::UpToDate => "up to date",
        Outcome::Repeated(_) => "repeated",
        Outcome::Failed(_) => "failed",
    }
}

fn problem(outcome: &Outcome) -> Option<String> {
    match outcome {
        Outcome::Imported { .. } | Outcome::UpToDate => None,
        Outcome::Repeated(other) => Some(format!("the set has this data already, from {other}")),
        Outcome::Failed(problem) => Some(problem.clone()),
    }
}

fn import(args: &ImportArgs) -> Result<()> {
    args.format.format.check_stdout()?;
    let stacks = args.source.query(args.reading.fixed_selection()?)?;
    let files = sets::expand(&args.paths)?;
    let mut opening = args.reading.opening();
    // The set serves as the cached copies would.
    opening.options.cache_folder = None;
    let import = Import {
        opening,
        stacks,
        labels: Labels {
            host: args.host.clone(),
            build: args.build.clone(),
            date: args.date.map(|date| date.to_string()),
        },
    };
    Set::check_output(&args.output, Replacing::from_force(args.force))?;
    let set = Set::create(&args.output)?;
    let outcomes = output::with_progress(|progress| import.run(&files, &set, progress))?;
    for (file, outcome) in files.iter().zip(&outcomes) {
        if let Some(problem) = problem(outcome) {
            output::note(format_args!("warning: {}: {problem}", file.display()));
        }
    }
    if args.format.format != Format::Table {
        let rows = Rows::default()
            .with("file", "", files.iter().map(|file| Some(file.display().to_string())))
            .with("status", "", outcomes.iter().map(|outcome| Some(status(outcome))))
            .with("problem", "", outcomes.iter().map(problem));
        args.format.print(&Listing::of(rows, &[]))?;
    }
    let count = |is_it: fn(&Outcome) -> bool| outcomes.iter().filter(|outcome| is_it(outcome)).count();
    let imported =
        human::counted(count(|outcome| matches!(outcome, Outcome::Imported { .. })) as f64, "trace");
    let current = count(|outcome| matches!(outcome, Outcome::UpToDate));
    let failed = count(|outcome| matches!(outcome, Outcome::Failed(_)));
    let repeats = match count(|outcome| matches!(outcome, Outcome::Repeated(_))) {
        0 => String::new(),
        repeated => format!(", {repeated} repeated"),
    };
    output::note(format_args!("{imported} imported, {current} up to date{repeats}, {failed} failed."));
    ensure!(failed < outcomes.len(), "no trace could be imported");
    Ok(())
}

impl SetArgs {
    fn printer(&self) -> Result<Printer> {
        let destination = self.output.destination(&ReadingArgs::default(), std::slice::from_ref(&self.set));
        destination.for_rows(self.format.format, self.format.top)
    }

    fn ask(&self, question: &Question) -> Result<Scan> {
        // An output that is refused is found before the work.
        self.printer()?;
        let subject = load(&Opening::default(), std::slice::from_ref(&self.set))?.into_subject();
        Ok(Scan::new(subject.rows(question)?))
    }

    /// With no rows, a person is told `if_none`.
    fn print(&self, rows: Scan, columns: &[&str], if_none: &str) -> Result<()> {
        let printer = self.printer()?;
        let is_empty = rows.is_empty()?;
        if !is_empty || !printer.is_for_people() {
            printer.print(&Listing::new(rows, columns).sorted(self.order.sort())?)?;
        }
        if is_empty {
            output::note(if_none);
        }
        Ok(())
    }
}

pub fn run(command: &Command) -> Result<ExitCode> {
    match command {
        Command::Import(args) => import(args)?,
        Command::Trend { set, focus, by } => {
            let rows = set.ask(&Question::Trend {
                traces: set.conditions.clone(),
                focus: focus.clone(),
                by: by.clone(),
            })?;
            set.print(rows, &[], "No trace meets the conditions.")?;
        }
        Command::Outliers(set) => {
            set.print(
                set.ask(&Question::Outliers { traces: set.conditions.clone() })?,
                &[],
                "No trace stands out.",
            )?;
        }
        Command::Diff { set, base, test, all } => {
            let rows = set.ask(&Question::Difference {
                traces: set.conditions.clone(),
                base: base.clone(),
                test: test.clone(),
            })?;
            let likely = rows.clone().matching(&["needs_more_runs = true"])?.count()?;
            let (rows, columns) = if *all {
                (rows, &[][..])
            } else {
                (rows.matching(&["significant = true"])?, DIFFERENCE_COLUMNS)
            };
            let if_none = "No change is certain with these runs. `--all` lists each with its chance, and more runs would tell.";
            set.print(rows, columns, if_none)?;
            if likely > 0 && !*all {
                output::note(format_args!(
                    "More runs are needed to be sure of {} far above the noise; `--all` marks them as needs_more_runs.",
                    human::counted(likely as f64, "change")
                ));
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

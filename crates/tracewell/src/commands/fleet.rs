use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use tracewell_analysis::fleet::DIFFERENCE_COLUMNS;
use tracewell_analysis::relation::Scan;
use tracewell_analysis::{Analysis, Rows, Selection};
use tracewell_base::Replacing;
use tracewell_engine::OpenOptions;
use tracewell_engine::set::Set;
use tracewell_fleet::{Import, Labels, Outcome};

use crate::arguments::ReadingArgs;
use crate::output::{self, Format, FormatArgs, Listing, human};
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

fn import(args: &ImportArgs) -> Result<()> {
    args.source.check()?;
    let (files, reading) = (tracewell_fleet::expand(&args.paths)?, &args.reading);
    let import = Import {
        opening: OpenOptions { cache_folder: None, ..reading.open_options() },
        symbols: reading.symbols.is_wanted().then(|| reading.symbols.options()),
        source: args.source.source_or("", reading.fixed_selection()?),
        labels: Labels {
            host: args.host.clone(),
            build: args.build.clone(),
            date: args.date.map(|date| date.to_string()),
        },
    };
    Set::check_output(&args.output, Replacing::from_force(args.force))?;
    let set = Set::create(&args.output)?;
    let outcomes = output::with_progress(|progress| import.run(&files, &set, progress))?;
    let lines: Vec<(&str, Option<String>)> = (outcomes.iter())
        .map(|outcome| match outcome {
            Outcome::Imported => ("imported", None),
            Outcome::UpToDate => ("up to date", None),
            Outcome::Repeated(other) => {
                ("repeated", Some(format!("the set has this data already, from {other}")))
            }
            Outcome::Failed(problem) => ("failed", Some(problem.clone())),
        })
        .collect();
    for (file, problem) in files.iter().zip(&lines).filter_map(|(file, line)| Some((file, line.1.as_ref()?)))
    {
        output::note(format_args!("warning: {}: {problem}", file.display()));
    }
    if args.format.format != Format::Table {
        let rows = Rows::default()
            .with("file", "", files.iter().map(|file| Some(file.display().to_string())))
            .with("status", "", lines.iter().map(|line| Some(line.0)))
            .with("problem", "", lines.iter().map(|line| line.1.as_deref()));
        let nothing = Analysis::new(tracewell_model::TraceWriter::default().seal()?);
        args.format.print(&Listing::new(&nothing, Scan::all(&rows), &[]))?;
    }
    let [imported, current, repeated, failed] = ["imported", "up to date", "repeated", "failed"]
        .map(|status| lines.iter().filter(|line| line.0 == status).count());
    let repeats = if repeated > 0 { format!(", {repeated} repeated") } else { String::new() };
    output::note(format_args!(
        "{} imported, {current} up to date{repeats}, {failed} failed.",
        human::counted(imported as f64, "trace")
    ));
    ensure!(imported + current + repeated > 0, "no trace could be imported");
    Ok(())
}

impl SetArgs {
    /// Prints the rows for which the conditions `only` hold, and returns how many they are.
    fn print(
        &self,
        columns: &[&str],
        only: &[&str],
        answer: impl FnOnce(&Analysis, &Selection) -> tracewell_analysis::Result<Rows>,
    ) -> Result<usize> {
        let files = std::slice::from_ref(&self.set);
        let trace = output::with_progress(|progress| {
            tracewell_engine::open(files, &OpenOptions::default(), progress)
        })?;
        output::warn_of_problems(&trace);
        let analysis = Analysis::new(trace);
        let rows =
            answer(&analysis, &Selection { conditions: self.conditions.clone(), ..Selection::default() })?;
        let only = Selection {
            conditions: only.iter().map(|&condition| condition.into()).collect(),
            ..Selection::default()
        };
        let scan = Scan::new(&analysis, &rows, &only)?;
        let count = scan.count()?;
        if count > 0 || self.format.format != Format::Table {
            self.format.print(&Listing::new(&analysis, scan, columns))?;
        }
        Ok(count)
    }
}

pub fn run(command: &Command) -> Result<ExitCode> {
    match command {
        Command::Import(args) => import(args)?,
        Command::Trend { set, focus, by } => {
            _ = set.print(&[], &[], |analysis, selection| analysis.trend(selection, focus.as_deref(), by))?
        }
        Command::Outliers(set) => {
            if set.print(&[], &[], Analysis::outliers)? == 0 {
                output::note("No trace stands out.");
            }
        }
        Command::Diff { set, base, test, all } => {
            let (columns, only) =
                if *all { (&[][..], &[][..]) } else { (DIFFERENCE_COLUMNS, &["significant = true"][..]) };
            if set
                .print(columns, only, |analysis, selection| analysis.compare_groups(selection, base, test))?
                == 0
            {
                output::note(
                    "No change is certain with these runs. `--all` lists each with its chance, and more runs would tell.",
                );
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

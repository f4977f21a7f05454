//! The arguments that `stacks` and `diff` share.

use std::path::PathBuf;

use anyhow::Result;
use tracewell_analysis::stacks::{Arrangement, Drill, Filter, PRESETS, Patterns};
use tracewell_analysis::{Analysis, Selection, views};
use tracewell_answers::Subject;
use tracewell_answers::stacks::{StackQuery, parse_drill};

#[derive(Default, clap::Args)]
pub struct PriorityArgs {
    /// For a heap snapshot: which types own what several refer to, as PATTERN->NUMBER;… before PerfView's own list
    #[arg(long, value_name = "RULES", allow_hyphen_values = true)]
    priority: Vec<String>,
}

impl PriorityArgs {
    pub fn apply(&self, subject: Subject) -> tracewell_answers::Result<Subject> {
        if self.priority.is_empty() { Ok(subject) } else { subject.with_priorities(&self.priority.join(";")) }
    }
}

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Choosing the stacks")]
pub struct SourceArgs {
    /// The view whose rows have the stacks [default: samples, for a heap snapshot heap_objects, for a set costs]
    #[arg(long, value_name = "TABLE")]
    source: Option<String>,
    /// The numeric column that each row weighs
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    /// The sampling event, where a trace has several
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// Only this thread, by tid or name; may be repeated
    #[arg(long, visible_alias = "tid", value_name = "TID|NAME")]
    thread: Vec<String>,
    /// Show the own functions of Python's interpreter, the JVM and Node among those of their programs
    #[arg(long)]
    interpreter: bool,
    /// Keep the rows for which COLUMN OP VALUE holds; may be repeated
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    #[command(flatten)]
    pub priority: PriorityArgs,
}

impl SourceArgs {
    /// Finds a wrong name before a long import does.
    pub fn check(&self) -> Result<(), tracewell_analysis::Error> {
        self.query(Selection::default()).map(drop)
    }

    pub fn query(&self, selection: Selection) -> tracewell_answers::Result<StackQuery> {
        Ok(StackQuery {
            source: self.source.as_deref().map(views::find).transpose()?,
            weight: self.weight.clone(),
            event: self.event.clone(),
            threads: self.thread.clone(),
            with_interpreter: self.interpreter,
            selection: Selection { conditions: self.conditions.clone(), ..selection },
            ..StackQuery::default()
        })
    }
}

/// Each list of patterns may be given several times.
#[derive(Default, clap::Args)]
#[command(next_help_heading = "Grouping and folding, with PerfView's patterns")]
pub struct PatternArgs {
    /// GroupPats, such as '{%}!=>module $1'
    #[arg(long, value_name = "RULES", allow_hyphen_values = true)]
    group: Vec<String>,
    /// A ready-made grouping, applied after --group
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = preset_names())]
    grouping: Vec<String>,
    /// FoldPats: frames whose cost goes to their caller
    #[arg(long, value_name = "PATTERNS", allow_hyphen_values = true)]
    fold: Vec<String>,
    /// Fold%: what is under this share of the total goes to its caller
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = parse_percent)]
    fold_percent: f64,
    /// IncPats: keep a sample only if it has a match for every item; `|` means or
    #[arg(long, value_name = "PATTERNS", allow_hyphen_values = true)]
    include: Vec<String>,
    /// ExcPats: drop a sample that has a match for any item
    #[arg(long, value_name = "PATTERNS", allow_hyphen_values = true)]
    exclude: Vec<String>,
    /// First keep only the samples of the row with this whole name, as a drill in the viewer does; may be repeated
    #[arg(long, value_name = "NAME|JSON", allow_hyphen_values = true, value_parser = parse_drill)]
    within: Vec<Drill>,
    /// Keep only the samples that pass through this row of the view
    #[arg(long, value_name = "NAME", group = "drill")]
    drill_into: Option<String>,
    /// Keep only the samples that end in this row of the view
    #[arg(long, value_name = "NAME", group = "drill")]
    drill_into_exclusive: Option<String>,
    /// The GroupPats for what was drilled into; '' ungroups it
    #[arg(long, value_name = "RULES", requires = "drill")]
    regroup: Option<String>,
    /// Keep of each sample only the frame in which it ends
    #[arg(long)]
    flatten: bool,
    /// Replace each stack with its tag from these WPA .stacktags files
    #[arg(long, value_name = "FILE")]
    stack_tags: Vec<PathBuf>,
}

fn preset_names() -> clap::builder::PossibleValuesParser {
    PRESETS
        .iter()
        .map(|preset| clap::builder::PossibleValue::new(preset.name).help(preset.description))
        .into()
}

pub fn parse_percent(text: &str) -> Result<f64, String> {
    let percent = text.trim().trim_end_matches('%').trim().parse::<f64>().ok();
    percent
        .filter(|percent| percent.is_finite() && *percent >= 0.0)
        .ok_or_else(|| "write a percentage like 5 or 2.5".into())
}

impl PatternArgs {
    fn patterns(&self) -> Patterns {
        let [fold, include, exclude] =
            [&self.fold, &self.include, &self.exclude].map(|lists| lists.join(";"));
        Patterns { group: self.group.clone(), fold, include, exclude, fold_percent: self.fold_percent }
    }

    /// Finds a bad pattern before a long import does.
    pub fn check(&self) -> Result<(), tracewell_analysis::Error> {
        Filter::new(&self.patterns())?;
        Ok(())
    }

    /// What each of the ready-made groupings stands for in one trace.
    pub fn preset_rules(&self, analysis: &Analysis, selection: &Selection) -> Result<Vec<String>> {
        self.grouping.iter().map(|name| Ok(analysis.preset_rules(name, selection)?)).collect()
    }

    pub fn arrangement(&self, preset_rules: Vec<String>) -> Result<Arrangement> {
        let mut arrangement =
            Arrangement { patterns: self.patterns(), flatten: self.flatten, ..Arrangement::default() };
        arrangement.drills.clone_from(&self.within);
        arrangement.patterns.group.extend(preset_rules);
        for path in &self.stack_tags {
            arrangement.tags.extend(tracewell_engine::read_stack_tags(path)?);
        }
        if let Some(name) = self.drill_into.clone().or_else(|| self.drill_into_exclusive.clone()) {
            let patterns = &mut arrangement.patterns;
            arrangement.drills.push(Drill {
                patterns: patterns.clone(),
                name,
                only_exclusive: self.drill_into.is_none(),
                is_typed: true,
            });
            patterns.include.clear();
            patterns.exclude.clear();
            if let Some(rules) = &self.regroup {
                patterns.group = vec![rules.clone()];
            }
        }
        Ok(arrangement)
    }
}

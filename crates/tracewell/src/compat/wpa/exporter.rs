//! wpaexporter's command line. Each table of the profile is one SQL query over a view, and one CSV file.

use std::collections::{BTreeSet, HashSet};
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use tracewell_analysis::{Analysis, Selection, views};
use tracewell_base::Replacing;
use tracewell_engine::{Overwriting, StagedFiles};
use tracewell_model::TimeRange;
use tracewell_model::tables::Mark;
use tracewell_query::Value;

use super::profile::{self, Preset, Shown};
use super::tables::{Form, Table};
use crate::compat::{cells, check_text, clauses, open, print, save, unsupported, wrong};
use crate::output;

const HELP: &str = "\
tracewell wpaexporter [-i] TRACE -profile FILE.wpaProfile [-outputfolder FOLDER] [-prefix TEXT] [-delimiter C]
                      [-range T1 T2 | -marks M1 M2] [-regionsxml FILE...] [-symbols] [-force]

Writes a CSV file for each table of the profile. Times are nanoseconds, unless they have a unit.
-force replaces a file even if it is not an earlier export of its table.
";

/// The unit in the heading, and how much of the stored value that is.
fn unit(shown: &Shown) -> Option<(&'static str, f64)> {
    match (shown.column.form, &*shown.format) {
        _ if shown.aggregation.ends_with("count") => None,
        (Form::Bytes, "KB") => Some(("KB", 1024.0)),
        (Form::Bytes, "MB") => Some(("MB", 1_048_576.0)),
        (Form::Bytes, _) => Some(("B", 1.0)),
        (Form::Value | Form::Process | Form::Stack | Form::Share | Form::Count, _) => None,
        (_, "nN") => Some(("ns", 1.0)),
        (_, "uN") => Some(("us", 1e3)),
        (Form::Time, "mN") => Some(("ms", 1e6)),
        (Form::Time, _) | (_, "sN") => Some(("s", 1e9)),
        _ => Some(("ms", 1e6)),
    }
}

fn cell_sql(shown: &Shown, is_grouped: bool) -> String {
    let value = shown.column.value();
    let value = match &*shown.aggregation {
        _ if !is_grouped || shown.is_key => value,
        _ if shown.column.form == Form::Count => format!("total({value})"),
        "sum" | "min" | "max" | "count" => format!("{}({value})", shown.aggregation),
        "peak" => format!("max({value})"),
        "average" => format!("avg({value})"),
        "uniquecount" => format!("count(distinct {value})"),
        // WPA shows a value that all the rows of a group share.
        _ => format!("iif(min({value}) = max({value}), min({value}), null)"),
    };
    match (shown.column.form, unit(shown)) {
        (Form::Share, _) => format!("round({value} * 100.0 / CPU_NS, 2)"),
        (_, Some((_, scale))) => format!("{value} / {scale:.1}"),
        _ => value,
    }
}

fn query(preset: &Preset) -> String {
    let columns = || preset.columns.iter().zip(1..);
    let keys: Vec<_> =
        columns().filter(|(shown, _)| shown.is_key).map(|(_, position)| format!("{position}")).collect();
    let cells: Vec<_> = columns()
        .map(|(shown, position)| format!("{} as c{position}", cell_sql(shown, !keys.is_empty())))
        .collect();
    let (cells, filter) =
        (cells.join(", "), preset.filter.as_ref().map_or("true".into(), |filter| filter.sql()));
    let mut source = preset.table.view.to_owned();
    if preset.table.view == "cpu_precise" {
        // WPA has a row for each time that a thread ran, which also tells of the wait before it.
        let words = [&cells, &filter]
            .into_iter()
            .flat_map(|sql| sql.split(|letter: char| !letter.is_ascii_lowercase() && letter != '_'));
        let earlier: BTreeSet<_> = words.filter_map(|word| word.strip_prefix("before_")).collect();
        let lag = |field| {
            format!(
                ", lag(iif(state = 'waiting', {field}, null)) over (partition by pid, tid order by time_ns, state desc) as before_{field}"
            )
        };
        let own = "state, process, pid, tid, thread, cpu, priority, time_ns, running_ns, null as stack";
        source = format!(
            "(select * from (select {own}{} from cpu_precise) where state = 'running')",
            earlier.into_iter().map(lag).collect::<String>()
        );
    }
    let mut sorts: Vec<_> = columns().filter_map(|(shown, position)| Some((shown.sort?, position))).collect();
    sorts.sort_unstable();
    let order: Vec<_> = sorts
        .iter()
        .map(|((_, is_down), position)| format!("{position}{}", if *is_down { " desc" } else { "" }))
        .collect();
    let clause = |words: &str, items: Vec<String>| {
        if items.is_empty() { String::new() } else { format!(" {words} {}", items.join(", ")) }
    };
    format!(
        "select {cells} from {source} where {filter}{}{}",
        clause("group by", keys),
        clause("order by", order)
    )
}

fn write(
    analysis: &Analysis,
    preset: &Preset,
    [from_ns, to_ns]: [i64; 2],
    out: &mut dyn Write,
    delimiter: u8,
) -> Result<()> {
    let manifest = &analysis.trace.manifest;
    let span = manifest.covered(TimeRange { from_ns, to_ns });
    let cpu_ns = (span.to_ns - span.from_ns).max(1).saturating_mul(manifest.machine.cpus.unwrap_or(1).into());
    let constants =
        [("FROM_NS", from_ns), ("TO_NS", to_ns), ("CPU_NS", cpu_ns), ("TRACE_END", manifest.duration_ns)];
    let sql =
        constants.iter().fold(query(preset), |sql, (name, value)| sql.replace(name, &value.to_string()));
    let conditions = preset.table.conditions.iter().map(|&condition| condition.into()).collect();
    let rows = analysis.sql(
        &sql,
        &Selection { from_ns: Some(from_ns), to_ns: Some(to_ns), conditions, ..Selection::default() },
    )?;

    let mut file = csv::WriterBuilder::new().delimiter(delimiter).from_writer(out);
    file.write_record(preset.columns.iter().map(|shown| {
        let name = output::inert(&shown.name);
        unit(shown).map_or(name.to_string(), |(unit, _)| format!("{name} ({unit})"))
    }))?;
    let text = |(value, shown): (&Value<'_>, &Shown)| match value {
        Value::Stack(frames) => frames.iter().fold("[Root]".into(), |path, frame| format!("{path}/{frame}")),
        Value::Text(frames) | Value::Json(frames) if shown.column.form == Form::Stack => {
            serde_json::from_str::<Vec<String>>(frames)
                .unwrap_or_default()
                .iter()
                .fold("[Root]".into(), |path, frame| format!("{path}/{frame}"))
        }
        Value::Text(text) => output::inert(text).into_owned(),
        // A column of both numbers and texts holds JSON.
        Value::Json(json) => serde_json::from_str::<String>(json)
            .map_or(json.to_string(), |text| output::inert(&text).into_owned()),
        other => other.to_string(),
    };
    cells(&rows).try_for_each(|row| file.write_record(row.iter().zip(&preset.columns).map(text)))?;
    Ok(file.flush()?)
}

/// Whether the first line names only this table's columns, whichever delimiter and units it was written with.
fn is_export_of(table: &Table, head: &str) -> bool {
    let line = head.lines().next().unwrap_or_default();
    let is_column = |heading: &str| {
        let heading = heading.trim_matches(['"', '\'']);
        let without_unit = heading.rsplit_once(" (").map_or(heading, |(name, _)| name);
        table.column(heading).or_else(|| table.column(without_unit)).is_some()
    };
    let mut delimiters = ('\t'..='~').filter(|letter| !letter.is_alphanumeric());
    delimiters.any(|delimiter| line.split(delimiter).all(is_column))
}

pub fn export(words: &[String]) -> Result<ExitCode> {
    let clauses = clauses::parse(words);
    let (mut files, mut profile, mut range, mut marks, mut regions) =
        (Vec::new(), None, None, None, Vec::new());
    let (mut folder, mut prefix, mut delimiter, mut with_symbols) = ("", "", b',', false);
    let mut replacing = Replacing::default();
    for clause in &clauses {
        match &*clause.name {
            "" | "i" => files.extend(clause.arguments.iter().cloned()),
            "profile" => profile = Some(clause.one()?),
            "outputfolder" => folder = clause.one()?,
            "prefix" => prefix = clause.one()?,
            "delimiter" => match clause.one()?.as_bytes() {
                [only] => delimiter = *only,
                br"\t" => delimiter = b'\t',
                _ => return Err(wrong("-delimiter takes one ASCII character")),
            },
            "range" => range = Some(clause.range("ns")?),
            "marks" => marks = Some(clause.exactly::<2>()?),
            "regionsxml" => regions.extend(clause.arguments.iter().flat_map(|file| ["--regions", file])),
            "symbols" => with_symbols = true,
            "force" => {
                replacing = Replacing::Anything;
                files.extend(clause.arguments.iter().cloned());
            }
            "tti" | "tle" => {}
            "help" | "h" | "?" => return print(HELP),
            other => return Err(unsupported("wpaexporter", &format!("-{other}"))),
        }
    }
    let Some(profile) = profile.filter(|_| !files.is_empty()) else {
        return Err(wrong("give a trace, and a profile with -profile"));
    };
    let presets = profile::read(profile.as_ref())?;
    let subject = open(&files, with_symbols, &regions)?;
    let analysis = &subject.analysis;
    if let Some([first, second]) = marks {
        let all = analysis.trace.rows::<Mark>()?;
        let time = |text| {
            all.iter()
                .find(|mark| mark.text == text)
                .with_context(|| format!("the trace has no mark `{text}`"))
        };
        range = Some([time(first)?.time_ns, time(second)?.time_ns]);
    }
    let mut range = range.unwrap_or([0, analysis.trace.manifest.duration_ns.saturating_add(1)]);
    range.sort_unstable();
    std::fs::create_dir_all(folder).with_context(|| folder.to_owned())?;
    let inputs: Vec<&str> = files.iter().map(String::as_str).chain(regions).chain([profile]).collect();
    let overwriting = Overwriting::of_files(replacing, &inputs);
    let mut taken = HashSet::new();
    let mut staged = StagedFiles::default();
    let mut paths = Vec::new();
    for preset in &presets {
        let stem = format!("{}_{:.150}", preset.table.title, preset.name)
            .replace(|letter: char| letter.is_control() || r#" /\:*?"<>|"#.contains(letter), "_");
        let mut names =
            (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}_{number}") });
        let path = Path::new(folder).join(format!(
            "{prefix}{}.csv",
            names.find(|name| taken.insert(name.clone())).unwrap_or_default()
        ));
        check_text(&overwriting, &path, "an export of this table", |head| is_export_of(preset.table, head))?;
        save(&mut staged, &path, |out| write(analysis, preset, range, out, delimiter))?;
        output::notes(&subject.gaps(views::find(preset.table.view)?, false)?);
        paths.push(path);
    }
    staged.commit()?;
    for path in paths {
        print(format_args!("{}\n", path.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}

//! Memory that keeps growing, and an object that holds most of a heap.

use tracewell_model::{Id, ProcessId};

use super::{Finding, Link, Scope, Severity};
use crate::heap::Target;
use crate::pivot::Measure;
use crate::relation::PROCESS_ID;
use crate::{Result, Selection, human, views};

const MIN_BYTES: f64 = 4e6;
/// A leak grows in each of this many parts of the time, by at least half of its due. A start-up does not.
const PARTS: i64 = 5;
/// Less than this is too short to tell the two apart.
const MIN_GROWING_NS: i64 = 1_000_000_000;

/// With how many bytes were kept.
fn growth_in(
    scope: &Scope<'_>,
    view: &'static str,
    what: &str,
    least_bytes: f64,
) -> Result<Option<(Finding, f64)>> {
    let analysis = scope.analysis;
    let sum_up = |selection: &Selection, by: &[&str]| {
        let opened = views::find(view)?.open(analysis, selection, &[])?;
        analysis
            .pivot(&opened.scan()?, by, &Measure::parse_all(&["bytes"])?, usize::MAX)
            .map(|rows| rows.batch)
    };
    let largest = |batch: &tracewell_model::Batch| {
        let rows = (0..batch.rows)
            .filter_map(|row| Some((batch.columns[0].int(row)?, batch.columns[1].number(row)?)));
        rows.max_by(|a, b| a.1.total_cmp(&b.1))
    };
    let Some((process, bytes)) = largest(&sum_up(scope.selection, &[PROCESS_ID])?) else { return Ok(None) };
    let process = &analysis.trace.names.processes[ProcessId::new(process as usize)];
    let from_ns = scope.span.from_ns.max(process.start_ns.unwrap_or(0));
    let life_ns = scope.span.to_ns.min(process.end_ns.unwrap_or(i64::MAX)).saturating_sub(from_ns);
    let Some(pid) = process.pid.filter(|_| bytes >= least_bytes && life_ns >= MIN_GROWING_NS) else {
        return Ok(None);
    };
    let own = Selection { processes: vec![pid.to_string()], ..scope.selection.clone() };
    for part in 0..PARTS {
        let [from_ns, to_ns] = [part, part + 1].map(|part| Some(from_ns + life_ns / PARTS * part));
        let grown = sum_up(&Selection { from_ns, to_ns, ..own.clone() }, &[PROCESS_ID])?;
        if largest(&grown).is_none_or(|(_, grown)| grown < bytes / (2 * PARTS) as f64) {
            return Ok(None);
        }
    }
    let name = process.name.as_deref().unwrap_or("A process");
    let most = largest(&sum_up(&own, &["stack"])?).map_or(String::new(), |(node, most)| {
        let frames = analysis.named_stacks().path(node as u32);
        let is_own =
            |frame: &&&str| frame.split_once('!').is_some_and(|(module, _)| module.starts_with(name));
        let place = frames.iter().rfind(is_own).or(frames.last()).unwrap_or(&"an unknown place");
        format!(" {} of it was allocated in {place}.", human::bytes(most))
    });
    let title = format!("{name} ({pid}) kept {} more {what}", human::bytes(bytes));
    let evidence =
        format!("It grew throughout {}, which may be a leak.{most}", human::duration(life_ns as f64));
    let link = Link { page: "stacks", view: Some(view), process: Some(pid.to_string()), ..Link::default() };
    let command = ["stacks", "--source", view, "--view", "tree", "--process", &pid.to_string()];
    Ok(Some((Finding::problem("leak", 1.2, title, evidence).shown_by(&command, link), bytes)))
}

/// A heap's growth shows in its pages too, and its own stacks say more. So pages count only well beyond that.
pub(super) fn growth(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let heap = growth_in(scope, "net_heap", "heap memory", MIN_BYTES)?;
    let least_bytes = MIN_BYTES + heap.as_ref().map_or(0.0, |(_, bytes)| 1.5 * bytes);
    let pages = growth_in(scope, "net_virtual", "committed memory", least_bytes)?;
    Ok(heap.into_iter().chain(pages).map(|(finding, _)| finding).collect())
}

pub(super) fn large_retainers(scope: &Scope<'_>) -> Result<Vec<Finding>> {
    let analysis = scope.analysis;
    let Some(holder) = analysis.main_retainer(scope.selection)?.filter(|holder| holder.bytes >= MIN_BYTES)
    else {
        return Ok(Vec::new());
    };
    let path = analysis.inspect(scope.selection, &Target::Number(holder.object))?;
    let text = |column: usize, row| path.batch.columns[column].text(row);
    let steps =
        (0..path.batch.rows).take_while(|&row| text(0, row).is_some_and(|role| !role.starts_with("refer")));
    let steps: Vec<String> = steps
        .filter_map(|row| {
            Some(text(3, row).map_or(text(2, row)?.into(), |field| {
                format!("{field}: {}", text(2, row).unwrap_or_default())
            }))
        })
        .collect();
    let title = format!("One {} holds {:.0}% of the heap", holder.type_name, 100.0 * holder.share);
    let evidence = format!(
        "{} would be freed with it. It is kept by {}.",
        human::bytes(holder.bytes),
        steps.join(" → ")
    );
    let link = Link { page: "heap", focus: Some(holder.object.to_string()), ..Link::default() };
    let finding = Finding::problem("leak", holder.share, title, evidence);
    // One large buffer is as a rule meant.
    let severity = if holder.is_collection { Severity::Problem } else { Severity::Note };
    Ok(vec![
        Finding { severity, ..finding }.shown_by(&["heap", "--object", &holder.object.to_string()], link),
    ])
}

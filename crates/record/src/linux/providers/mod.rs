//! Tracepoints, USDT probes and functions as sources of events with typed fields.
//!
//! Each becomes a list of places to read. One BPF program follows any such list, and sends the values in order.

mod point;
mod probes;
mod spans;
mod tracepoints;

use crate::provider::{Provider, Source};
use crate::{Error, Options};
pub use point::{Edge, Point};
pub use probes::{find_functions, list_probes};
pub use tracepoints::{Tracefs, list_tracepoints};

const MOST_POINTS: usize = 1000;

/// Finds the points that a recording asks for. With `may_name_anyone`, tracepoints keep the names of tasks,
/// which may be any task's.
pub fn resolve(options: &Options, may_name_anyone: bool) -> Result<Vec<Point>, Error> {
    let mut points: Vec<Point> = Vec::new();
    let mut providers = Vec::new();
    for provider in options.all_providers() {
        let exit = provider.has_spans.then(|| spans::exit_of(&provider)).transpose()?;
        providers.extend([provider].into_iter().chain(exit));
    }
    for Provider { source, has_stacks, processes, texts, .. } in providers {
        let unavailable = |problem: String| Error::Unavailable { what: source.to_string(), problem };
        let found = match &source {
            _ if source.dotnet_name().is_some() => continue,
            Source::Etw { .. } => Err("only Windows has ETW providers".into()),
            Source::Tracepoint { group, name } => Tracefs::open()
                .map_err(|problem| format!("{}. {}", problem.cause, problem.remedy))
                .map(|tracefs| tracefs.find(group, name, may_name_anyone)),
            probe => probes::find(probe),
        };
        let found = found.map_err(unavailable)?;
        if found.is_empty() {
            return Err(unavailable("there is no such source; `tracewell providers` searches them".into()));
        }
        if points.len() + found.len() > MOST_POINTS {
            return Err(unavailable(format!(
                "it has {} places, and a recording takes {MOST_POINTS}",
                found.len()
            )));
        }
        for field in options.triggers.iter().flat_map(|trigger| trigger.fields_of(&source)) {
            if !found.iter().flat_map(|point| &point.fields).any(|known| known.name == field) {
                let known = found[0].field_names().join(", ");
                return Err(unavailable(format!(
                    "a trigger needs the field `{field}`, and it has only: {known}"
                )));
            }
        }
        if let Some(name) = texts.iter().find(|name| !found.iter().any(|point| point.has_field(name))) {
            let known = found[0].field_names().join(", ");
            return Err(unavailable(format!("it has no field `{name}` to read as text, only: {known}")));
        }
        for point in found {
            let position = points.iter().position(|known| known.is_at(&point)).unwrap_or(points.len());
            if position == points.len() {
                points.push(point);
            }
            let point = &mut points[position];
            point.sources.push(source.clone());
            point.filters.push(processes.clone());
            point.has_stacks |= has_stacks;
            texts.iter().for_each(|name| point.read_as_text(name));
        }
    }
    spans::pair(&mut points);
    Ok(points)
}

//! Which probe ends what another began: a function's return, or a USDT probe that is named as its end.

use super::point::{Edge, Hook, Point};
use super::probes;
use crate::Error;
use crate::provider::{Provider, Source};

const ENTRY_ENDINGS: [&str; 3] = ["start", "begin", "entry"];
const EXIT_ENDINGS: [&str; 5] = ["done", "end", "stop", "return", "exit"];

/// `query__` for `query__start`.
fn stem<'a>(name: &'a str, endings: &[&str]) -> Option<&'a str> {
    endings.iter().find_map(|ending| name.strip_suffix(ending))
}

/// The provider of the probes that end what this one's begin.
pub(super) fn exit_of(entry: &Provider) -> Result<Provider, Error> {
    let exit = match entry.source.clone() {
        Source::Function { binary, name, at_return: false } => {
            Some(Source::Function { binary, name, at_return: true })
        }
        Source::Usdt { binary, provider, name } => stem(&name, &ENTRY_ENDINGS).and_then(|stem| {
            let named = |ending| Source::Usdt {
                binary: binary.clone(),
                provider: provider.clone(),
                name: format!("{stem}{ending}"),
            };
            EXIT_ENDINGS
                .into_iter()
                .map(named)
                .find(|source| probes::find(source).is_ok_and(|found| !found.is_empty()))
        }),
        _ => None,
    };
    let source = exit.ok_or_else(|| Error::Unavailable {
        what: entry.source.to_string(),
        problem: "a span needs a `uprobe:`, or a USDT probe such as `NAME_start` that has a `NAME_done` or a `NAME_end`".into(),
    })?;
    Ok(Provider { processes: entry.processes.clone(), ..source.into() })
}

impl Point {
    /// What the spans that begin here are called.
    pub fn span_name(&self) -> &str {
        let stem = stem(&self.name, &ENTRY_ENDINGS).map(|stem| stem.trim_end_matches(['_', '-']));
        stem.filter(|stem| !self.is_function && !stem.is_empty()).unwrap_or(&self.name)
    }

    fn is_ended_by(&self, exit: &Self) -> bool {
        let (
            Hook::Probe { binary, file_offset, .. },
            Hook::Probe { binary: exit_binary, file_offset: exit_offset, at_return, .. },
        ) = (&self.hook, &exit.hook)
        else {
            return false;
        };
        if self.is_function || exit.is_function || *at_return {
            return self.is_function && *at_return && (binary, file_offset) == (exit_binary, exit_offset);
        }
        (binary, &self.provider) == (exit_binary, &exit.provider)
            && stem(&self.name, &ENTRY_ENDINGS)
                .is_some_and(|own| stem(&exit.name, &EXIT_ENDINGS) == Some(own))
    }
}

/// Gives their edges to the points that begin and end spans.
pub(super) fn pair(points: &mut [Point]) {
    for exit in 0..points.len() {
        // A USDT probe can stand in several places, for which the first one speaks.
        let entries: Vec<usize> =
            (0..points.len()).filter(|&entry| points[entry].is_ended_by(&points[exit])).collect();
        if let Some(&first) = entries.first() {
            entries.into_iter().for_each(|entry| points[entry].edge = Some(Edge::Entry(first)));
            points[exit].edge = Some(Edge::Exit(first));
        }
    }
}

//! Where a C++ compiler's time went, by the spans of clang's `-ftime-trace`.

use std::cmp::Reverse;
use std::sync::Arc;

use tracewell_base::FastMap;
use tracewell_model::tables::Span;
use tracewell_model::{NameId, Names, ThreadId};
use tracewell_query::{Relation, Role, Unit};

use super::needs::Needs;
use super::view::{Source, View};
use crate::columns::of_processes;
use crate::{Analysis, Result};

pub const VIEWS: &[View] = &[View {
    name: "compile_costs",
    title: "Compilation costs",
    group: "Build",
    question: "Which headers, templates and functions took the compiler longest?",
    source: Source::Derived(costs),
    main_columns: &["time_ns", "duration_ns", "own_ns", "process", "kind", "name"],
    default_by: &["kind", "name"],
    default_measures: &["sum(total_ns)", "sum(own_ns)", "count", "max(duration_ns)"],
    is_pivot: true,
    needs: Needs::other("It holds none of clang's time traces.", &["clang++ -ftime-trace -c FILE.cpp"]),
    ..View::SECONDARY
}];

/// clang's name for each kind of work, and ours.
const KINDS: [(&str, &str); 8] = [
    ("Source", "header"),
    ("InstantiateClass", "template"),
    ("InstantiateFunction", "template"),
    ("ParseClass", "class"),
    ("CodeGen Function", "function"),
    ("OptFunction", "function"),
    ("DebugFunction", "function"),
    ("ExecuteCompiler", "file"),
];

struct Work<'a> {
    span: Span,
    kind: &'static str,
    name: Option<&'a str>,
    own_ns: i64,
    /// It lies within other work on the same thing.
    is_repeat: bool,
}

/// `std::vector<$>::push_back` for every `std::vector<T>::push_back`.
fn without_arguments(name: &str) -> String {
    let (mut family, mut depth) = (String::new(), 0_usize);
    for letter in name.chars() {
        let is_operator = || family.trim_end_matches(['<', '=', '-', '>']).ends_with("operator");
        match letter {
            '<' | '>' if depth == 0 && is_operator() => family.push(letter),
            '<' => {
                family += if depth == 0 { "<$>" } else { "" };
                depth += 1;
            }
            '>' if depth > 0 => depth -= 1,
            _ if depth == 0 => family.push(letter),
            _ => {}
        }
    }
    family
}

/// What a thread compiled: by its file's place in the build folder, or else as clang names the module.
fn source_of<'a>(thread: ThreadId, modules: &FastMap<ThreadId, NameId>, names: &'a Names) -> Option<&'a str> {
    let process = names.process_of(thread)?;
    let in_folder = process.command_line.as_deref().and_then(|line| line.strip_prefix("clang "));
    in_folder.or(modules.get(&thread).map(|&name| names.text(name))).or(process.name.as_deref())
}

fn work_of<'a>(span: Span, kinds: &FastMap<NameId, &'static str>, names: &'a Names) -> Option<Work<'a>> {
    let kind = *kinds.get(&span.name?)?;
    let name = match kind {
        "file" => None,
        _ => Some(names.text(span.detail?)),
    };
    Some(Work { span, kind, name, own_ns: span.duration_ns, is_repeat: false })
}

/// Takes each piece's time from the one that it lies in.
fn nest(all: &mut [Work<'_>]) {
    all.sort_by_key(|work| {
        (work.span.thread, work.span.time_ns, Reverse(work.span.duration_ns), work.kind != "file")
    });
    let end_ns = |span: Span| span.time_ns.saturating_add(span.duration_ns);
    let mut open: Vec<usize> = Vec::new();
    let mut open_names = FastMap::<_, usize>::default();
    for position in 0..all.len() {
        let span = all[position].span;
        let has_ended = |outer: Span| outer.thread != span.thread || end_ns(outer) <= span.time_ns;
        while let Some(ended) = open.pop_if(|outer| has_ended(all[*outer].span)) {
            *open_names.entry((all[ended].kind, all[ended].name)).or_default() -= 1;
        }
        if let Some(&outer) = open.last() {
            all[outer].own_ns = all[outer].own_ns.saturating_sub(span.duration_ns).max(0);
        }
        let count = open_names.entry((all[position].kind, all[position].name)).or_default();
        all[position].is_repeat = *count > 0;
        *count += 1;
        open.push(position);
    }
    all.sort_by_key(|work| work.span.time_ns);
}

fn costs(analysis: &Analysis) -> Result<Arc<dyn Relation>> {
    analysis.kept("compile_costs", || {
        let names = &analysis.trace.names;
        let kind_of = |text: &str| KINDS.iter().find(|(clangs, _)| *clangs == text).map(|&(_, kind)| kind);
        let strings = names.strings.entries().filter(|_| analysis.trace.manifest.comes_from("chrome"));
        let kinds: FastMap<_, _> =
            strings.filter_map(|(id, name)| Some((id, kind_of(&name.text)?))).collect();
        let mut all = Vec::new();
        if kinds.values().any(|&kind| kind == "file") {
            let mut modules = FastMap::default();
            analysis.trace.for_each(|span: Span| {
                if span.name.is_some_and(|name| names.text(name) == "OptModule") {
                    modules.extend(span.thread.zip(span.detail));
                }
                all.extend(work_of(span, &kinds, names));
            })?;
            for file in all.iter_mut().filter(|work| work.kind == "file") {
                file.name = file.span.thread.and_then(|thread| source_of(thread, &modules, names));
            }
        }
        nest(&mut all);
        let each = || all.iter();
        let rows = of_processes(names, each().map(|work| names.threads[work.span.thread?].process))
            .with_numbers("time_ns", Unit::Time, "When it began.", each().map(|work| Some(work.span.time_ns)))
            .in_role(Role::Start)
            .with_numbers(
                "duration_ns",
                Unit::Duration,
                "How long it took.",
                each().map(|work| Some(work.span.duration_ns)),
            )
            .with_numbers(
                "total_ns",
                Unit::Duration,
                "The same, or 0 within other work on the same thing, so that it can be summed by name.",
                each().map(|work| Some(if work.is_repeat { 0 } else { work.span.duration_ns })),
            )
            .with_numbers(
                "own_ns",
                Unit::Duration,
                "Its time without that of the rows within it. These add up to the compiler's time.",
                each().map(|work| Some(work.own_ns)),
            )
            .with(
                "kind",
                "`header`, `template`, `class` for parsing one, `function` for making its code, or `file`.",
                each().map(|work| Some(work.kind)),
            )
            .with("name", "What was worked on.", each().map(|work| work.name))
            .with(
                "family",
                "Its name with `$` for the arguments of templates.",
                each().map(|work| work.name.map(without_arguments)),
            );
        Ok(rows.shared())
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_family_has_no_arguments_and_keeps_its_operators() {
        assert_eq!(super::without_arguments("a<b<c>, d>::operator<<"), "a<$>::operator<<");
        assert_eq!(super::without_arguments("p<int>::operator->"), "p<$>::operator->");
    }
}

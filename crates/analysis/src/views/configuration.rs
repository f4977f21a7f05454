//! What the machine was.

use tracewell_model::tables::Setting;
use tracewell_query::{Rows, Unit};

use super::needs::Needs;
use super::view::{Source, View, group};
use crate::Analysis;
use crate::columns::StoredColumns;

pub const VIEWS: &[View] = &[SERVICES, CONFIGURATION];

const RUNDOWN: Needs = Needs::other(
    "Only a Windows kernel session that was stopped cleanly lists these.",
    &["xperf -d trace.etl"],
);

pub const SERVICES: View = View {
    name: "services",
    title: "Services",
    group: group::CONFIGURATION,
    question: "Which Windows services were there, and in which process?",
    source: Source::Names(services),
    main_columns: &["pid", "state", "name", "display_name"],
    needs: RUNDOWN,
    ..View::SECONDARY
};

pub const CONFIGURATION: View = View {
    name: "configuration",
    title: "System configuration",
    group: group::CONFIGURATION,
    question: "What machine was this?",
    source: Source::Names(settings),
    main_columns: &["category", "item", "property", "value"],
    default_by: &["category", "item"],
    needs: RUNDOWN,
    ..View::SECONDARY
};

/// The category of the settings that describe services.
const SERVICE: &str = "service";

fn settings(analysis: &Analysis) -> Rows {
    let machine = &analysis.trace.manifest.machine;
    let facts = [
        ("name", machine.name.clone()),
        ("os", machine.os.clone()),
        ("arch", machine.arch.clone()),
        ("cpus", machine.cpus.map(|cpus| cpus.to_string())),
        ("memory_bytes", machine.memory_bytes.map(|bytes| bytes.to_string())),
    ];
    let of_machine = facts.into_iter().filter_map(|(property, value)| {
        Some(Setting {
            category: "machine".into(),
            item: String::new(),
            property: property.into(),
            value: value?,
        })
    });
    let recorded = analysis.trace.names.configuration.iter().filter(|setting| setting.category != SERVICE);
    let rows: Vec<Setting> = of_machine.chain(recorded.cloned()).collect();
    Rows::default()
        .like::<Setting, _>("category", rows.iter().map(|row| Some(&*row.category)))
        .like::<Setting, _>("item", rows.iter().map(|row| Some(&*row.item)))
        .like::<Setting, _>("property", rows.iter().map(|row| Some(&*row.property)))
        .like::<Setting, _>("value", rows.iter().map(|row| Some(&*row.value)))
}

fn services(analysis: &Analysis) -> Rows {
    let settings =
        analysis.trace.names.configuration.chunk_by(|a, b| (&a.category, &a.item) == (&b.category, &b.item));
    let services: Vec<&[Setting]> = settings.filter(|facts| facts[0].category == SERVICE).collect();
    let property = |name: &'static str| {
        services.iter().map(move |facts| Some(&*facts.iter().find(|fact| fact.property == name)?.value))
    };
    Rows::default()
        .with("name", "The service's own name.", services.iter().map(|facts| Some(&*facts[0].item)))
        .with("display_name", "The name that people see.", property("display_name"))
        .with("state", "Whether it was running.", property("state"))
        .with_numbers(
            "pid",
            Unit::Identifier,
            "The process that hosted it.",
            property("pid").map(|pid| pid?.parse::<u32>().ok().filter(|&pid| pid > 0)),
        )
}

//! What the machine was.

use tracewell_model::tables::Setting;

use crate::{Analysis, Rows};

const SERVICE: &str = "service";

pub fn settings(analysis: &Analysis) -> Rows {
    let machine = &analysis.trace.manifest.machine;
    let facts = [
        ("name", machine.name.clone()),
        ("os", machine.os.clone()),
        ("arch", machine.arch.clone()),
        ("cpus", machine.cpus.map(|cpus| cpus.to_string())),
        ("memory_bytes", machine.memory_bytes.map(|bytes| bytes.to_string())),
    ];
    let facts = facts.iter().filter_map(|(property, value)| Some(["machine", "", property, value.as_ref()?]));
    let recorded = analysis.trace.names.configuration.iter().filter(|setting| setting.category != SERVICE);
    let rows: Vec<[&str; 4]> =
        facts.chain(recorded.map(|row| [&*row.category, &row.item, &row.property, &row.value])).collect();
    (["category", "item", "property", "value"].into_iter().enumerate())
        .fold(Rows::default(), |all, (column, name)| {
            all.like::<Setting, _>(name, rows.iter().map(|row| Some(row[column])))
        })
}

pub fn services(analysis: &Analysis) -> Rows {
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
        .with(
            "pid",
            "The process that hosted it.",
            property("pid").map(|pid| pid?.parse::<u32>().ok().filter(|&pid| pid > 0)),
        )
}

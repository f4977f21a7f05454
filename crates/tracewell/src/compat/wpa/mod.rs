//! WPA's profiles: exported as CSV, as wpaexporter does, or opened in the viewer.

mod exporter;
mod filter;
mod profile;
mod tables;

pub use exporter::export;

/// The viewer's layout with a panel for each table of a profile.
#[cfg(feature = "viewer")]
pub fn layout_of_profile(path: &std::path::Path) -> anyhow::Result<String> {
    use tables::Form;

    let mut panels: Vec<serde_json::Value> = Vec::new();
    for preset in profile::read(path)? {
        if panels.iter().any(|panel| panel["view"] == preset.table.view) {
            preset.note_missing("a second panel of one view");
            continue;
        }
        let (mut by, mut measures, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for shown in &preset.columns {
            let function = match &*shown.aggregation {
                "average" => "mean",
                "peak" => "max",
                other => other,
            };
            match (shown.column.form, shown.column.field()) {
                (Form::Count, _) => measures.push("count".into()),
                (_, None) => preset.note_missing(&format!("[{}] in the viewer", shown.name)),
                (_, Some(field)) if shown.is_key => by.push(field),
                (_, Some(field)) if ["sum", "min", "max", "mean"].contains(&function) => {
                    measures.push(format!("{function}({field})"))
                }
                _ => {}
            }
            columns.extend(shown.column.field());
        }
        let conditions = preset.filter.as_ref().map_or(Some(Vec::new()), |filter| filter.conditions());
        let mut conditions =
            conditions.unwrap_or_else(|| (preset.note_missing("its filter in the viewer"), Vec::new()).1);
        conditions.extend(preset.table.conditions.iter().map(|&condition| condition.into()));
        measures.extend(measures.is_empty().then(|| "count".into()));
        panels.push(serde_json::json!({
            "view": preset.table.view,
            "shows": if by.is_empty() { "rows" } else { "groups" },
            "by": distinct(by),
            "measures": distinct(measures),
            "columns": distinct(columns),
            "where": conditions,
            "groupSort": null,
            "rowSort": null,
            "open": [],
            "selected": null,
        }));
    }
    Ok(serde_json::json!({"page": "timeline", "panels": panels}).to_string())
}

#[cfg(feature = "viewer")]
fn distinct<T: PartialEq>(items: Vec<T>) -> Vec<T> {
    items.into_iter().fold(Vec::new(), |mut kept, item| {
        kept.extend((!kept.contains(&item)).then_some(item));
        kept
    })
}

//! The viewer's first screen as one file, for someone with nothing installed.

use serde_json::json;
use tracewell_analysis::relation::Page;
use tracewell_analysis::stacks::{Arrangement, NodeKey, StackSource};
use tracewell_analysis::{Analysis, Result, Selection, views};

use crate::assets;
use crate::routes::{overview, stacks, table};

const PROCESSES: usize = 50;
const SERIES: usize = 7;
const STEPS: usize = 600;
/// Finer than any screen, so that there is something to zoom into.
const FLAME_PIXELS: usize = 10_000;

/// Keeps text from ending the element that holds it. In JSON and JavaScript strings the escape means the same.
fn inert(text: &str) -> String {
    text.replace("</", "\\u003c/").replace("<!--", "\\u003c!--")
}

pub fn report(analysis: &Analysis, title: &str) -> Result<String> {
    let everything = Selection::default();
    let busy = views::find("cpu_sampled")?;
    let graph = busy.graph.map(|graph| -> Result<_> {
        let opened = busy.open(analysis, &everything, &[])?;
        let summary = analysis.summarize(&opened.scan()?, graph, Some("process"), STEPS)?;
        Ok(analysis.timeline(&summary, everything.range(), STEPS, SERIES))
    });
    let processes = views::find("processes")?.open(analysis, &everything, &[])?;
    let (rows, total) = processes.scan()?.page(
        analysis,
        &processes.relation.offered(),
        &Page { limit: PROCESSES, ..Page::default() },
    )?;
    let sampled = analysis
        .stacks(&StackSource { view: analysis.main_stack_source().into(), ..StackSource::default() })?;
    let view = sampled.arranged(&Arrangement::default())?;
    let (frames, matched) = view.flame(NodeKey::ROOT, FLAME_PIXELS, None, None)?;

    let data = json!({
        "summary": overview::summary(analysis, &[title])?,
        "findings": overview::findings(analysis, &everything, &[title.into()])?,
        "cpu": graph.transpose()?,
        "processes": table(analysis, &rows, total),
        "flame": stacks::with_info(&sampled, &view, json!({ "frames": frames, "matched": matched })),
    });
    Ok(format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'unsafe-inline'; \
         style-src 'unsafe-inline'; img-src data:\"><title>Tracewell</title><style>{}</style></head>\n\
         <body><div id=\"app\"></div><script type=\"application/json\" id=\"report\">{}</script>\n\
         <script type=\"module\">{}</script></body></html>\n",
        assets::STYLE,
        inert(&data.to_string()),
        assets::SCRIPT.replace("</script", "<\\/script")
    ))
}

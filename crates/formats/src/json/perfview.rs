//! PerfView's stacks as JSON: samples that list their frames, innermost first.

use serde::Deserialize;
use tracewell_model::TraceWriter;
use tracewell_model::tables::Sample;

use super::unread::Fields;
use super::values::Number;
use crate::error::Result;
use crate::perfview;
use crate::source::whole_ns;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct PerfViewSample {
    time: Number,
    metric: Option<Number>,
    stack: Vec<String>,
}

pub(super) fn read(file: &Fields, writer: &mut TraceWriter) -> Result<()> {
    let samples = file.required("StackSource")?.fields()?.required("Samples")?.items()?;
    writer.manifest.source = "perfview".into();
    let kind = writer.sample_kind(&perfview::unknown_kind());
    for sample in samples {
        let sample: PerfViewSample = sample?;
        writer.manifest.records += 1;
        let stack = perfview::stack_of(sample.stack.iter().map(String::as_str), writer);
        let weight = sample.metric.map_or(1.0, |metric| metric.0);
        writer.push(&Sample { stack, ..Sample::new(whole_ns(sample.time.0 * 1e6), kind, weight) });
    }
    Ok(())
}

//! Imports and seals an ETL several times, and prints its records and the median time in seconds.
//!
//! Usage: `import FILE ROUNDS`. It times the reader alone, warm, as other readers' figures do.

use std::error::Error;
use std::time::Instant;

use tracewell_base::{Input, Progress};
use tracewell_etl::Decoding;
use tracewell_model::TraceWriter;

fn main() -> Result<(), Box<dyn Error>> {
    let [file, rounds] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: import FILE ROUNDS".into());
    };
    let inputs = [Input::open(file.as_ref())?];
    let mut records = 0;
    let mut times = Vec::new();
    for _ in 0..rounds.parse::<u32>()?.max(1) {
        let start = Instant::now();
        let mut writer = TraceWriter::default();
        tracewell_etl::import(&inputs, &Decoding::default(), &mut writer, &Progress::default())?;
        let trace = writer.seal()?;
        times.push(start.elapsed());
        records = trace.manifest.records;
    }
    times.sort();
    println!("{records} {}", times[times.len() / 2].as_secs_f64());
    Ok(())
}

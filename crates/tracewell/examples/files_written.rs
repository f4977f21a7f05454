//! Records a command, and prints the files that it wrote: `files_written TRACE CMD…`. It needs root.

use tracewell::{Recorder, Trace};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut words = std::env::args_os().skip(1);
    let output = words.next().ok_or("usage: files_written TRACE CMD…")?;
    let recorded = Recorder::command(words).on("FILE_IO").run(output, || {})?.ok_or("it was cancelled")?;

    let trace = Trace::open(recorded.path)?;
    for row in trace
        .sql("select path, sum(bytes) from file_io where operation = 'write' group by 1 order by 2 desc")?
    {
        if let [path, bytes] = row?.values() {
            println!("{} {}", bytes.as_i64().unwrap_or(0), path.as_str().unwrap_or("?"));
        }
    }
    Ok(())
}

//! Chrome traces that their writer never finished.

use tracewell_base::Progress;
use tracewell_engine::OpenOptions;
use tracewell_model::Row;
use tracewell_model::tables::Span;

const FIRST_TWO: &str = r#"{"traceEvents":[{"name":"a","ph":"X","ts":0,"dur":5,"pid":1,"tid":1},
{"name":"b","ph":"X","ts":9,"dur":5,"pid":1,"tid":1},"#;
const REST: &str =
    r#"{"name":"c\u00e9","ph":"X","ts":20.5e0,"dur":5,"pid":-1,"tid":1}],"metadata":{"x":-1.5,"y":true}}"#;

#[test]
fn whatever_follows_the_whole_events_they_are_read_with_one_warning() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cut.json");
    for length in 0..REST.len() {
        let zeroed = format!("{}\0{}", &REST[..length], &REST[length + 1..]);
        for tail in [&REST[..length], &format!("{}\0\0\0", &REST[..length]), &zeroed] {
            std::fs::write(&path, format!("{FIRST_TWO}{tail}")).unwrap();
            let opened = tracewell_engine::open(
                std::slice::from_ref(&path),
                &OpenOptions::default(),
                &Progress::default(),
            );
            let trace = opened.unwrap_or_else(|error| panic!("{tail:?}: {error}"));
            let warnings: Vec<_> =
                trace.names.diagnostics.iter().map(|row| (&*row.name, row.count)).collect();
            match trace.row_count(Span::TABLE) {
                2 => assert_eq!(warnings, [("file_cut_short", 1)], "{tail:?}"),
                rows => assert_eq!(rows, 3, "{tail:?}"),
            }
        }
    }
}

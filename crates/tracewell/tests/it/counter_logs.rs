//! Counter logs in CSV and TSV.

use serde_json::{Value, json};
use tracewell_base::Progress;
use tracewell_model::TraceWriter;
use tracewell_model::tables::Mark;

use crate::support::{Sandbox, corpus, row};

const CPU: &str = r"\\HOST\Processor(_Total)\% Processor Time";
const FREE: &str = r"\\HOST\Memory\Available Bytes";
/// 2024-04-03 14:59:58.500 UTC, which is just before midnight in Tokyo.
const ORIGIN_NS: i64 = 1_712_156_398_500_000_000;
const MARKER: &str = "(PDH-CSV 4.0) (Tokyo Standard Time)(-540)";

pub fn perfmon() -> String {
    format!(
        "\"{MARKER}\",\"{CPU}\",\"{FREE}\",\"Made by \"ops\", nightly\"\r\n\
         \"04/03/2024 23:59:58.500\",\" \",\"1234567\",\" \"\r\n\
         \"04/04/2024 00:00:01.000\",\"1.25e+001\",\"1234\",\" \"\r\n"
    )
}

/// With its origin, and what was said on standard error.
fn read(content: impl AsRef<[u8]>, options: &[&str]) -> (Value, Value, String) {
    let sandbox = Sandbox::with("log", content);
    let rows = sandbox.rows(&[&["report", "counters", "log"], options].concat());
    let readings = rows.iter().map(|row| json!([row["time_ns"], row["name"], row["value"]])).collect();
    let info = [&["info", "log"], options].concat();
    let said = sandbox.run(&[&["report", "counters", "log"], options].concat()).stderr;
    (readings, sandbox.json(&info)["origin_unix_ns"].clone(), said)
}

fn clean() -> (Value, Value, String) {
    let later = 2_500_000_000_i64;
    (json!([[0, FREE, 1_234_567], [later, CPU, 12.5], [later, FREE, 1234]]), ORIGIN_NS.into(), String::new())
}

fn saved(separator: &str, times: [&str; 2], values: [&str; 3]) -> String {
    let rows = [[MARKER, CPU, FREE], [times[0], "", values[0]], [times[1], values[1], values[2]]];
    rows.map(|row| row.join(separator)).join("\n")
}

#[test]
fn a_log_reads_the_same_however_it_was_saved() {
    let plain = ["1234567", "12.5", "1234"];
    let utf16: Vec<u8> = format!("\u{FEFF}{}", perfmon()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16, &[]), clean());
    for text in [
        perfmon(),
        perfmon().replace("\",\"", "\"\t\""),
        perfmon().replace("\r\n", "\r"),
        format!(
            "Night run,,\n\n{},,\n\nExiting, please wait...\nThe command completed successfully.\n",
            perfmon()
        ),
        saved(";", ["03.04.2024 23:59:58,5", "04.04.2024 00:00:01"], ["1.234.567", "12,5", "1.234"]),
        saved(",", ["2024-04-03T23:59:58.5", "2024/4/4 0:00:01"], ["\"1,234,567\"", "1.25E+01", "\"1,234\""]),
        saved("\t", ["3-Apr-24 11:59:58.5 PM", "4-Apr-24 12:00:01 AM"], plain),
        saved(",", ["45385.99998264", "45386.00001157"], plain),
        format!("{CPU},{FREE},{MARKER}\n,1234567,2024-04-03 23:59:58.5\n12.5,1234,2024-04-04 00:00:01\n"),
    ] {
        assert_eq!(read(&text, &[]), clean(), "{text}");
    }
}

#[test]
fn joined_logs_are_read_each_by_its_own_header_and_repeated_rows_count_once() {
    let second = format!(
        "\u{FEFF}(PDH-CSV 4.0) (UTC)(0),{FREE},{CPU}\n04/03/2024 15:00:01.000,1234,12.5\n04/03/2024 15:00:02.000,7,8\n"
    );
    let (readings, origin_ns, _) = read(perfmon() + &second, &[]);
    let mut expected = clean().0.as_array().unwrap().clone();
    expected.extend([json!([3_500_000_000_i64, FREE, 7]), json!([3_500_000_000_i64, CPU, 8])]);
    assert_eq!((readings, origin_ns), (expected.into(), ORIGIN_NS.into()));
}

#[test]
fn each_of_joined_logs_has_its_own_decimal_mark() {
    let text =
        format!("{MARKER};{CPU}\n2024-04-03 12:00:00;0,5\n{MARKER},{CPU}\n2024-04-03 12:00:00,1.125\n");
    assert_eq!(read(text, &[]).0, json!([[0, CPU, 0.5], [0, CPU, 1.125]]));
}

#[test]
fn commas_both_within_and_between_numbers_are_refused() {
    let text = saved(",", ["2024-04-03 23:59:58", "2024-04-04 00:00:01"], ["1234567", "12,5", "1234"]);
    let refused = Sandbox::with("log", text).run(&["info", "log"]);
    assert!(
        refused.code == Some(1) && refused.stderr.contains("line 3 has more numbers"),
        "{}",
        refused.stderr
    );
}

#[test]
fn a_change_of_summer_time_moves_no_reading() {
    let minutes = |date: &str, times: &str, options: &[&str]| -> Vec<i64> {
        let rows = times.split(' ').map(|time| format!("{date} {time}:00.000,1\n"));
        let bias = if date.starts_with("10") { -120 } else { -60 };
        let text = format!("(PDH-CSV 4.0) (Berlin)({bias}),{CPU}\n{}", rows.collect::<String>());
        let (readings, ..) = read(text, options);
        readings.as_array().unwrap().iter().map(|row| row[0].as_i64().unwrap() / 60_000_000_000).collect()
    };
    for options in [&[][..], &["--time-zone", "Europe/Berlin"]] {
        let autumn = minutes("10/27/2024", "02:20 02:40 02:00 02:20 02:40 03:00 03:20", options);
        assert_eq!(autumn, [0, 20, 40, 60, 80, 100, 120]);
        assert_eq!(minutes("03/31/2024", "01:20 01:40 03:00 03:20", options), [0, 20, 40, 60]);
        assert_eq!(minutes("03/31/2024", "09:20 09:40 11:00 11:20", options), [0, 20, 100, 120]);
        assert_eq!(minutes("03/24/2024", "01:20 01:40 03:00 03:20", options), [0, 20, 100, 120]);
    }
    for zone in ["+09:00", "UTC"] {
        assert_eq!(minutes("03/31/2024", "01:20 01:40 03:00", &["--time-zone", zone]), [0, 20, 100]);
    }
}

#[test]
fn what_is_ambiguous_names_the_option_that_settles_it() {
    let swapped = saved(",", ["3/4/2024 23:59:58.5", "4/4/2024 0:00:01"], ["1234567", "12.5", "1234"]);
    let refused = Sandbox::with("log", &swapped).run(&["info", "log"]);
    assert!(
        refused.code == Some(1)
            && refused.stderr.contains("line 2")
            && refused.stderr.contains("--date-order"),
        "{}",
        refused.stderr
    );
    assert_eq!(read(&swapped, &["--date-order", "DMY"]), clean());

    let typeperf = perfmon().replace(MARKER, "(PDH-CSV 4.0)");
    let (_, origin, said) = read(&typeperf, &[]);
    assert!(origin.is_null() && said.contains("--time-zone"), "{said}");
    assert_eq!(read(&typeperf, &["--time-zone", "+09:00"]), clean());

    // In code page 932, the second byte of this character is a backslash.
    let text = perfmon();
    let (before, after) = text.split_once("Memory").unwrap();
    let japanese = [before.as_bytes(), b"\x95\x5C", after.as_bytes()].concat();
    assert!(read(&japanese, &[]).2.contains("--encoding"));
    assert_eq!(read(&japanese, &["--encoding", "932"]).0[0][1], FREE.replace("Memory", "表"));

    let dateless =
        Sandbox::with("log", saved(",", ["59:58.5", "00:01.0"], ["1", "2", "3"])).run(&["info", "log"]);
    assert!(
        dateless.code == Some(1) && dateless.stderr.contains("`59:58.5` on line 2"),
        "{}",
        dateless.stderr
    );
    assert!(read(perfmon().replace("\"1234\"", "\"1.2.3\""), &[]).2.contains("`1.2.3` on line 3"));
}

#[test]
fn a_row_whose_only_reading_is_an_error_keeps_its_time_and_is_reported() {
    let (readings, origin, said) = read(perfmon().replace("1234567", "#VALUE!"), &[]);
    assert_eq!((&readings[0][0], origin), (&json!(2_500_000_000_i64), json!(ORIGIN_NS)));
    assert!(said.contains("`#VALUE!` on line 2"), "{said}");
}

#[test]
fn a_log_shares_a_traces_clock() {
    let sandbox = Sandbox::with("log.csv", perfmon());
    let mut writer = TraceWriter::default();
    writer.manifest.origin_unix_ns = Some(ORIGIN_NS - 4_000_000_000);
    writer.push(&Mark { time_ns: 0, text: "begin".into() });
    tracewell_store::save(writer, &sandbox.path("a.twl"), &Progress::default()).unwrap();
    assert_eq!(
        row(&sandbox.rows(&["report", "counters", "a.twl", "log.csv"]), "name", CPU)["time_ns"],
        6_500_000_000_i64
    );
}

#[test]
#[ignore = "needs the corpus"]
fn a_real_log_gives_every_cell_that_has_a_value() {
    let path = corpus().join("perfmon-csv/SirIsaacFactory-PerflogVisualise/Sample01.csv");
    let text = String::from_utf8_lossy(&std::fs::read(&path).unwrap()).into_owned();
    let cells = text.lines().skip(1).flat_map(|line| line.split(',').skip(1));
    let values: Vec<f64> = cells.filter_map(|cell| cell.trim_matches('"').parse().ok()).collect();
    let query = "select count(*) as n, max(value) as top from counters";
    let found = &Sandbox::new().rows(&["sql", query, path.to_str().unwrap()])[0];
    assert_eq!(
        (found["n"].as_u64(), found["top"].as_f64()),
        (Some(values.len() as u64), values.iter().copied().reduce(f64::max))
    );
}

#[test]
#[ignore = "needs the corpus"]
fn a_binary_log_that_was_exported_later_has_the_times_and_values_that_windows_gives() {
    let read = |extension| {
        let path = corpus().join("blg/PowerShell-PowerShell/CounterSamples").with_extension(extension);
        let (readings, origin, _) = read(std::fs::read(path).unwrap(), &[]);
        let reading = |row: &Value| {
            let time_ms = (origin.as_i64().unwrap() + row[0].as_i64().unwrap() + 500_000) / 1_000_000;
            (time_ms, row[1].to_string().to_lowercase(), format!("{:.6e}", row[2].as_f64().unwrap()))
        };
        readings.as_array().unwrap().iter().map(reading).collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(read("csv").len(), 242);
    assert_eq!(read("blg"), read("csv"));
}

#[test]
fn a_number_that_can_be_read_in_two_ways_is_not_guessed() {
    let times = ["2024-04-03 23:59:58", "2024-04-04 00:00:01"];
    for (separator, number) in [("\t", "1,234"), (";", "1.234")] {
        let outcome = Sandbox::with("log", saved(separator, times, ["1", number, "3"])).run(&["info", "log"]);
        assert!(
            outcome.code == Some(1) && outcome.stderr.contains(&format!("`{number}` on line 3")),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn memory_that_is_counted_in_megabytes_is_shown_in_bytes() {
    let log = "\"(PDH-CSV 4.0) (UTC)(0)\",\"\\\\PC\\Memory\\Available MBytes\",\"\\\\PC\\Memory\\Available KBytes\"\n\
               \"03/02/2025 08:00:00.000\",\"500\",\"3\"\n";
    let rows = Sandbox::with("a.csv", log).rows(&["report", "memory", "a.csv", "--rows"]);
    assert_eq!(crate::support::column(&rows, "value"), serde_json::json!([500 << 20, 3 << 10]));
}

#[test]
fn grouped_readings_have_the_unit_of_their_counter() {
    let log = "\"(PDH-CSV 4.0) (UTC)(0)\",\"\\\\PC\\Memory\\Available Bytes\"\n\"01/15/2026 10:00:00.000\",\"2000000\"\n";
    let table = Sandbox::with("a.csv", log).text(&["report", "counters", "a.csv", "--by", "name"]);
    assert!(table.contains("2.00 MB"), "{table}");
}

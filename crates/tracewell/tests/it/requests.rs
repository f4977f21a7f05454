//! A view that is made from a provider's start and stop events.

use std::io::Cursor;

use serde_json::{Value, json};
use tracewell_base::Guid;
use tracewell_etl::write::{EtlWriter, Event, Options, Payload};

use crate::compat::words;
use crate::scene::{MS, Scene};
use crate::support::{Sandbox, column, corpus};

const HTTP_SERVICE: Guid = Guid::from_u128(0xdd5ef90a_6398_47a4_ad34_4dcecdef795f);

fn write(etl: &mut EtlWriter<Cursor<Vec<u8>>>, ms: i64, id: u16, payload: impl FnOnce(Payload) -> Payload) {
    let payload = payload(etl.payload());
    etl.at(ms * MS).event(&Event { provider: HTTP_SERVICE, id, ..Event::default() }, &payload);
}

/// Two requests overlap, the id of one is used again, and the last is never answered.
fn trace() -> Sandbox {
    let mut etl = EtlWriter::in_memory(Options::default());
    let receive = |etl: &mut _, ms, request, url| {
        write(etl, ms, 1, |payload| payload.u64(request).u64(9).u32(0));
        write(etl, ms, 3, |payload| payload.pointer(1).u64(request).u32(1).utf16("Shop").utf16(url).u32(0));
    };
    let answer = |etl: &mut _, ms, request, verb, status| {
        write(etl, ms, 8, |payload| payload.u64(request).u64(9).u16(status).utf8(verb).u32(0).u16(0).u32(0));
        write(etl, ms, 12, |payload| payload.u64(request).u16(status));
    };
    receive(&mut etl, 10, 0xA1, "http://shop/slow");
    receive(&mut etl, 20, 0xA2, "http://shop/quick");
    answer(&mut etl, 25, 0xA2, "GET", 200);
    answer(&mut etl, 90, 0xA1, "POST", 500);
    receive(&mut etl, 95, 0xA2, "http://shop/open");
    Sandbox::with("a.etl", etl.into_bytes())
}

#[test]
fn each_request_has_its_url_verb_status_and_duration() {
    let sandbox = trace();
    let rows = sandbox.rows(&words("report requests a.etl"));
    assert_eq!(column(&rows, "url"), json!(["http://shop/slow", "http://shop/quick", "http://shop/open"]));
    assert_eq!(column(&rows, "verb"), json!(["POST", "GET", null]));
    assert_eq!(column(&rows, "status"), json!([500, 200, null]));
    assert_eq!(column(&rows, "duration_ns"), json!([80 * MS, 5 * MS, null]));
    let failed = sandbox.rows(&["sql", "select url from requests where status >= 500", "a.etl"]);
    assert_eq!(failed, [json!({"url": "http://shop/slow"})]);
}

#[test]
fn a_trace_without_the_provider_says_how_to_record_it() {
    let outcome = Scene::new().save().run(&words("report requests a.twl"));
    assert!(outcome.stderr.contains("-on Microsoft-Windows-HttpService"), "{}", outcome.stderr);
}

#[test]
#[cfg(feature = "viewer")]
fn the_viewer_draws_them() {
    let sandbox = trace();
    sandbox.text(&words("convert a.etl -o a.twl"));
    let viewer = crate::viewer::Viewer::of(sandbox);
    let summary = viewer.ask("summary", &json!({}));
    assert_eq!(
        crate::support::row(summary["views"].as_array().unwrap(), "name", "requests")["graph"]["by"],
        "status"
    );
    let graph = viewer.ask("timeline", &json!({"view": "requests", "split": "status", "width": 10}));
    assert_eq!(graph["series"].as_array().unwrap().len(), 3);
}

#[test]
#[ignore = "needs the corpus"]
fn a_real_servers_requests_are_all_paired() {
    let file = corpus().join("etl/microsoft-Tx/HTTP_Server.etl").display().to_string();
    let rows = Sandbox::new().rows(&["report", "requests", &file]);
    let count = |page: &str, status: u16| {
        let is_it = |row: &&Value| row["url"].as_str().unwrap().ends_with(page) && row["status"] == status;
        rows.iter().filter(is_it).count()
    };
    assert_eq!(
        [count("helloworld.htm", 304), count("windir.txt", 304), count("windir.txt", 200)],
        [283, 6, 2]
    );
    assert!(rows.len() == 291 && rows.iter().all(|row| row["verb"] == "GET"));
    assert_eq!(rows.iter().map(|row| row["duration_ns"].as_i64().unwrap()).sum::<i64>(), 61_977_681);
}

//! Each of an event's fields keeps its own type, and every digit.

use serde_json::{Value, json};

use crate::compat::words;
use crate::support::{Sandbox, column};

const BEYOND_FLOATS: u64 = (1 << 60) + 1;

fn trace() -> Sandbox {
    let fields = [
        ("open", json!({"handle": BEYOND_FLOATS, "state": 3, "TID": 77, "process": "child"})),
        ("open", json!({"handle": BEYOND_FLOATS - 1, "state": 2.5, "TID": 78})),
        ("close", json!({"handle": u64::MAX, "state": "stuck"})),
    ];
    let event =
        |(time, (name, args))| json!({"name": name, "ph": "i", "pid": 4, "tid": 5, "ts": time, "args": args});
    let events: Vec<Value> = (1..).zip(fields).map(event).collect();
    Sandbox::with("a", json!({"traceEvents": events}).to_string())
}

#[test]
fn whole_numbers_stay_exact() {
    let sandbox = trace();
    let groups = sandbox.rows(&words("events a --by handle --sort handle"));
    assert_eq!(column(&groups, "handle"), json!([BEYOND_FLOATS - 1, BEYOND_FLOATS, u64::MAX]));
    for (operator, count) in [("=", 1), (">", 1), (">=", 2), ("!=", 2)] {
        let condition = format!("handle {operator} {BEYOND_FLOATS}");
        assert_eq!(sandbox.rows(&["events", "a", "--where", &condition]).len(), count, "{condition}");
    }
    let sum = sandbox.rows(&words("events a --name open --measure handle"));
    assert_eq!(sum, [json!({"handle": 2 * BEYOND_FLOATS - 1})]);
    assert!(sandbox.text(&words("events a --columns handle")).contains(&BEYOND_FLOATS.to_string()));
}

#[test]
fn one_name_is_a_number_in_one_event_and_text_in_another() {
    let sandbox = trace();
    assert_eq!(column(&sandbox.rows(&words("events a --columns state")), "state"), json!([3, 2.5, "stuck"]));
    for (condition, name) in [("state = stuck", "close"), ("state > 2.6", "open")] {
        assert_eq!(column(&sandbox.rows(&["events", "a", "--where", condition]), "event"), json!([name]));
    }
    assert_eq!(sandbox.rows(&words("events a --measure state")), [json!({"state": 5.5})]);
}

#[test]
fn a_field_that_is_called_like_a_column_can_be_reached() {
    let rows = trace().rows(&words("events a --name open --columns tid,TID,fields.process"));
    let values: Vec<&Value> = rows[0].as_object().unwrap().values().collect();
    assert_eq!(json!(values), json!([5, 77, "child"]));
}

#[test]
#[cfg(feature = "viewer")]
fn the_page_gets_what_it_would_round_as_digits() {
    let sandbox = trace();
    sandbox.text(&words("convert a -o a.twl"));
    let answer = crate::viewer::Viewer::of(sandbox)
        .ask("rows", &json!({"view": "events", "columns": ["handle", "fields"]}));
    let digits = BEYOND_FLOATS.to_string();
    assert!(answer["rows"][0][0] == digits && answer["rows"][0][1]["handle"] == digits, "{answer}");
}

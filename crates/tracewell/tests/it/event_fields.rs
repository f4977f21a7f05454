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
    let in_sql = sandbox.rows(&["sql", "select fields->>'handle' as handle from events", "a"]);
    assert_eq!(column(&in_sql, "handle"), json!([BEYOND_FLOATS, BEYOND_FLOATS - 1, u64::MAX]));
}

#[test]
fn sql_compares_and_sorts_the_largest_numbers_exactly() {
    let ids = [u64::MAX - 1, 1 << 63, u64::MAX, 7];
    let event = |id| json!({"name": "open", "ph": "i", "pid": 4, "tid": 5, "ts": 1, "args": {"id": id}});
    let sandbox = Sandbox::with("a", ids.map(event).into_iter().collect::<Value>().to_string());
    let ask = |query: &str| column(&sandbox.rows(&["sql", query, "a"]), "id");
    assert_eq!(
        ask("select fields->>'id' id from events order by 1"),
        json!([7, 1_u64 << 63, u64::MAX - 1, u64::MAX])
    );
    let one = format!("select fields id from events -- it's one\n where fields->>'id' = {}", u64::MAX - 1);
    assert_eq!(ask(&one), json!([{"id": u64::MAX - 1}]));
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

#[test]
fn a_condition_means_what_it_spells() {
    let events = [
        json!({"code": "007", "n": -1, "user id": 1, "a=b": 2}),
        json!({"code": 7, "n": 2000}),
        json!({"code": "zz"}),
    ];
    let event = |(time, args)| json!({"name": "e", "ph": "i", "pid": 4, "tid": 5, "ts": time, "args": args});
    let sandbox = Sandbox::with("a", json!((0..).zip(events).map(event).collect::<Vec<_>>()).to_string());
    for (condition, times_ns) in [
        ("code = 7", json!([0, 1000])),
        ("code = '007'", json!([0])),
        ("code = '7'", json!([])),
        ("code > z", json!([2000])),
        ("n = -0x1", json!([0])),
        ("n = '2000'", json!([1000])),
        ("user id = 1", json!([0])),
        ("'a=b' = 2", json!([0])),
    ] {
        assert_eq!(
            column(&sandbox.rows(&["events", "a", "--where", condition]), "time_ns"),
            times_ns,
            "{condition}"
        );
    }
    let mistyped = sandbox.run(&["events", "a", "--where", "n > 1,000"]);
    assert!(
        mistyped.code == Some(2) && mistyped.stderr.contains("`1,000` is not one"),
        "{}",
        mistyped.stderr
    );
}

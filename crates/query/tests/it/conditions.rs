use tracewell_query::{Page, Rows, Scan, Sort, Unit};

use crate::{lines, loaves, within};

fn starts(scan: &Scan) -> String {
    lines(&scan.to_rows(&[scan.relation.find("put_in").unwrap()]).unwrap()).join(",")
}

#[test]
fn each_operator_keeps_the_rows_that_it_says() {
    for (condition, kept) in [
        ("oven = east", "0,40"),
        ("OVEN != East", "10,90"),
        ("oven is East", "0,40"),
        ("oven is \"east\"", ""),
        ("not oven is 'a = b'", "0,10,40,90"),
        ("oven = null", "90"),
        ("oven ~ ^w", "10"),
        ("not oven contains st", "90"),
        ("baked >= 30ns", "0,10"),
        ("grams < 500", "40,90"),
        ("grams = 750.5", "10"),
        ("sold = true", "0,40"),
        ("steps contains KNEAD", "0"),
        ("steps contains bake", "0,10,40"),
    ] {
        assert_eq!(starts(&Scan::from(loaves()).matching(&[condition]).unwrap()), kept, "{condition}");
    }
}

#[test]
fn a_wrong_condition_says_what_is_wrong() {
    for (condition, problem) in
        [("door = 1", "no column `door`"), ("grams > heavy", "heavy"), ("oven ~ (", "(")]
    {
        let error = Scan::from(loaves()).matching(&[condition]).err().unwrap().to_string();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn a_range_keeps_the_rows_that_overlap_it() {
    assert_eq!(starts(&within(35, 50)), "10,40");
    assert_eq!(starts(&within(80, 95)), "90");
}

#[test]
fn pages_of_many_groups_are_in_order_with_nulls_last() {
    let values = (0..20_000_i64).map(|row| (row % 1000 != 0).then_some(row * 7919 % 20_000));
    let scan = Scan::from(Rows::default().with_numbers("n", Unit::Count, "", values));
    let page = |offset, descending| {
        let (rows, total) = scan
            .page(&[0], &Page { offset, limit: 2, sort: Some(Sort { column: "n".into(), descending }) })
            .unwrap();
        assert_eq!(total, 20_000);
        lines(&rows)
    };
    assert_eq!(page(0, true), ["19999", "19998"]);
    assert_eq!(page(1, false), ["2", "3"]);
    assert_eq!(page(19_979, false), ["19999", "-"]);
}

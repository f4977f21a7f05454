//! Grouping, folding, including and excluding, each rule by a small case with PerfView's result.

use tracewell_stacks::{Filter, Patterns};

use crate::{profile, stacks, tree};

#[track_caller]
fn check(input: &str, patterns: Patterns, output: &str) {
    let mut expected: Vec<&str> = output.split(" + ").filter(|stack| !stack.is_empty()).collect();
    expected.sort_unstable();
    assert_eq!(stacks(&tree(&profile(input), &patterns)), expected);
}

fn group(rules: &str) -> Patterns {
    Patterns { group: vec![rules.into()], ..Patterns::default() }
}

#[test]
fn plain_groups_merge_with_their_neighbours() {
    check(
        "app!main > app!run > lib!a > lib!b =3 + app!main > lib!c =2",
        group("{%}!->module $1"),
        "module app > module lib =5",
    );
}

#[test]
fn entry_groups_name_where_they_were_entered() {
    check(
        "app!main > app!run > lib!a > lib!b =3 + app!main > lib!c > app!cb =2",
        group("{%}!=>module $1"),
        "module app <<app!main>> > module lib <<lib!a>> =3 + module app <<app!main>> > module lib <<lib!c>> > module app <<app!cb>> =2",
    );
}

#[test]
fn a_rule_with_no_name_shields_a_frame() {
    check(
        r"C:\bin\app!main > C:\bin\app!run > C:\os\k32!Read > C:\os\nt!Io =4",
        group(r"\bin\%!->;!=>OTHER"),
        "app!main > app!run > OTHER <<k32!Read>> =4",
    );
}

#[test]
fn later_rules_see_a_plain_groups_name() {
    check("app!main > lib!a =1", group("lib!->Util;^Util->Shared"), "app!main > Shared =1");
}

#[test]
fn later_rules_never_see_an_entry_group() {
    check("app!main > lib!a =1", group("lib!=>Util;^Util->Shared"), "app!main > Util <<lib!a>> =1");
}

#[test]
fn a_rule_with_no_name_cancels_a_rename() {
    check("app!main > lib!a =1", group("lib!->Util;^Util->"), "app!main > lib!a =1");
}

#[test]
fn percent_stops_at_a_hyphen_and_case_is_ignored() {
    check("app!main > my-lib!f =1", group("[demo] {%}!F->$1"), "app!main > lib =1");
}

#[test]
fn classes_group_in_both_spellings() {
    check(
        "app!Ns.Foo.A() > app!Ns.Foo.B(int32) > lib!Bar::go =1",
        group("{%!*}.%(->class $1;{%!*}::->class $1"),
        "class app!Ns.Foo > class lib!Bar =1",
    );
}

#[test]
fn only_folding_below_the_last_frame_is_fold() {
    check(
        "main > util > work =3 + main > util =2 + main =1",
        Patterns { fold: "util".into(), ..Patterns::default() },
        "main > work =3 + main =3 (fold 2)",
    );
}

#[test]
fn fold_patterns_match_groups() {
    check(
        "app!main > k32!Read > nt!Io =4",
        Patterns { fold: "^OS".into(), ..group("k32!|nt!->OS") },
        "app!main =4 (fold 4)",
    );
}

#[test]
fn the_outermost_frame_is_never_folded() {
    check("main > work =2", Patterns { fold: "main".into(), ..Patterns::default() }, "main > work =2");
}

#[test]
fn an_entry_group_closes_over_a_folded_frame() {
    check(
        "lib!a > app!cb > lib!b =2",
        Patterns { fold: "app!cb".into(), ..group("lib!=>L") },
        "L <<lib!a>> =2 (fold 2)",
    );
}

#[test]
fn every_include_item_must_match() {
    check(
        "main > x > y =1 + main > x =2 + main > y =4",
        Patterns { include: "^x;^y".into(), ..Patterns::default() },
        "main > x > y =1",
    );
}

#[test]
fn one_alternative_of_an_include_is_enough() {
    check(
        "main > x > y =1 + main > x =2 + main > y =4 + main =8",
        Patterns { include: "^x|^y".into(), ..Patterns::default() },
        "main > x > y =1 + main > x =2 + main > y =4",
    );
}

#[test]
fn any_exclude_item_is_enough() {
    check(
        "main > x > y =1 + main > x =2 + main > y =4 + main =8",
        Patterns { exclude: "^x;^y".into(), ..Patterns::default() },
        "main =8",
    );
}

#[test]
fn includes_do_not_see_folded_frames() {
    check(
        "main > util > work =3",
        Patterns { fold: "util".into(), include: "util".into(), ..Patterns::default() },
        "",
    );
}

#[test]
fn excludes_see_folded_frames() {
    check(
        "main > util > work =3 + main =1",
        Patterns { fold: "util".into(), exclude: "util".into(), ..Patterns::default() },
        "main =1",
    );
}

#[test]
fn excludes_do_not_see_inside_a_plain_group() {
    check(
        "app!main > lib!secret =3",
        Patterns { exclude: "secret".into(), ..group("lib!->L") },
        "app!main > L =3",
    );
}

#[test]
fn excludes_see_inside_an_entry_group() {
    check(
        "app!main > lib!a > lib!secret =3 + app!main > lib!a =1",
        Patterns { exclude: "secret".into(), ..group("lib!=>L") },
        "app!main > L <<lib!a>> =1",
    );
}

#[test]
fn includes_do_not_see_inside_an_entry_group() {
    check("app!main > lib!a > lib!secret =3", Patterns { include: "secret".into(), ..group("lib!=>L") }, "");
}

#[test]
fn a_caret_means_the_start_of_the_folder() {
    check(r"C:\bin\app!main =1", Patterns { include: "^app!".into(), ..Patterns::default() }, "");
}

#[test]
fn fold_percent_spares_names_that_are_large_elsewhere() {
    check(
        "main > p > log =3 + main > q > log =2 + main > p =45 + main > q =46 + main > rare > log =4",
        Patterns { fold_percent: 5.0, ..Patterns::default() },
        "main > p > log =3 + main > q > log =2 + main > p =45 + main > q =46 + main =4 (fold 4)",
    );
}

#[test]
fn fold_percent_spares_broken() {
    check(
        "T > main =95 + T > edge =4 + T > BROKEN > z =1",
        Patterns { fold_percent: 4.0, ..Patterns::default() },
        "T > main =95 + T > edge =4 + T > BROKEN =1 (fold 1)",
    );
}

#[test]
fn ids_can_be_grouped_away() {
    check(
        "Process64 app (12) Args: -v > Thread (7) CPU=5ms > app!f =5 + Process64 app (99) Args: -v > Thread (3) CPU=3ms > app!f =-3",
        group("^Process% {%}->$1;^Thread->Thread"),
        "app > Thread > app!f =2",
    );
}

#[test]
fn recursion_merges_by_long_name() {
    check(r"C:\a\k!f > C:\a\k!f > C:\b\k!f > C:\a\k!? > C:\b\k!? =1", group(""), "k!f > k!f > k!? =1");
}

#[test]
fn a_regular_expression_can_look_ahead() {
    check("m > ab =1 + m > ac =2", Patterns { exclude: "@^a(?!b)".into(), ..group("") }, "m > ab =1");
}

#[test]
fn a_bad_pattern_is_pointed_at() {
    for (rules, column) in [("größe->a; {%!->b", 10), ("[note] a}->b", 8), ("a->b;@x(y", 9), ("@[z-a]", 1)]
    {
        assert_eq!(Filter::new(&group(rules)).unwrap_err().column(), column, "{rules}");
    }
    assert!(Filter::new(&group(&"a".repeat(70_000))).unwrap_err().problem.contains("limit"));
    assert!(
        Filter::new(&Patterns { include: "a;".repeat(65), ..group("") })
            .unwrap_err()
            .problem
            .contains("limit")
    );
}

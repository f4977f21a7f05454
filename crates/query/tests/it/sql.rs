use std::sync::{Arc, Mutex};

use tracewell_query::sql::{self, Catalog, Table};
use tracewell_query::{Relation, Result, Rows, Unit};

use crate::{lines, loaves, names};

/// The same rows under three names, of which `copied` is a small table.
#[derive(Default)]
struct Bakery {
    opened: Mutex<Vec<String>>,
}

impl Catalog for Bakery {
    fn names(&self) -> Vec<String> {
        ["loaves", "copied", "unused"].map(String::from).into()
    }

    fn open(&self, name: &str) -> Result<Table> {
        self.opened.lock().unwrap().push(name.into());
        Ok(Table { scan: loaves().into(), is_small: name == "copied" })
    }

    fn hint(&self) -> &str {
        "ask the baker"
    }
}

fn run(query: &str) -> Result<Rows> {
    sql::run(Arc::new(Bakery::default()), query).map(|answer| answer.rows)
}

#[test]
fn only_the_tables_that_a_query_reads_are_opened() {
    let bakery = Arc::new(Bakery::default());
    sql::run(bakery.clone(), "select 'unused' as unused from loaves -- unused").unwrap();
    assert_eq!(*bakery.opened.lock().unwrap(), ["loaves"]);
}

#[test]
fn a_scanned_table_and_a_copied_one_answer_alike() {
    for (query, answer) in [
        ("select oven, sum(grams) from T where sold group by 1", "East 750"),
        ("select count(*) from T where stack_has(steps, 'knead') or stack_has(steps, 'bake')", "3"),
        ("select count(*) from T where put_in >= 10 and put_in < 90 or oven = 'East'", "3"),
        ("select stack_leaf(steps), stack_depth(steps) from T where put_in = 10", "rest 2"),
        ("select count(*) from T a join T b using (oven)", "5"),
    ] {
        for table in ["loaves", "copied"] {
            assert_eq!(
                lines(&run(&query.replace(" T", &format!(" {table}"))).unwrap()),
                [answer],
                "{table}: {query}"
            );
        }
    }
}

#[test]
fn a_unit_comes_from_a_tables_column_and_never_from_a_name() {
    let units =
        |query| run(query).unwrap().fields().iter().map(|field| field.unit().unwrap()).collect::<Vec<_>>();
    assert_eq!(units("select baked as x, baked / 2 as baked_ns from loaves"), [Unit::Duration, Unit::Count]);
    assert_eq!(units("select baked from loaves union all select grams from loaves"), [Unit::Count]);
}

#[test]
fn columns_of_one_name_are_numbered() {
    assert_eq!(
        names(&run("select oven, oven, 1 as OVEN from loaves").unwrap()),
        ["oven", "oven_2", "OVEN_3"]
    );
}

#[test]
fn a_query_can_only_read() {
    for query in [
        "create table t(x)",
        "delete from copied",
        "attach 'x' as x",
        "pragma hard_heap_limit = 0",
        "select \"door\" from loaves",
    ] {
        assert!(run(query).is_err(), "{query}");
    }
}

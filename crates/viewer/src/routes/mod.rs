//! The data routes. Each is `POST api/NAME` with a JSON body, and the page's types are generated from their table.

mod build;
mod export;
mod fleet;
mod heap;
mod listed;
mod live;
mod overview;
mod request;
mod stacks;
mod summary;
mod tables;
#[cfg(test)]
mod typescript;

use anyhow::Result;
use serde::Serialize;
use tracewell_query::Error;
use ts_rs::TS;

use crate::Viewer;
use request::Request;

pub enum Answer {
    Json(Vec<u8>),
    File(Vec<u8>),
}

/// The body of an answer whose status is 400 or more.
#[derive(Serialize, TS)]
pub struct ApiError {
    pub error: String,
    pub pattern: Option<PatternFault>,
}

#[derive(Serialize, TS)]
pub struct PatternFault {
    pub list: String,
    pub column: usize,
}

/// Each route is a function from the members that its request has beside the common ones.
macro_rules! routes {
    (json { $($name:ident: $route:path,)* } files { $($file_name:ident: $file_route:path,)* }) => {
        pub fn answer(viewer: &Viewer, route: &str, body: &[u8]) -> Result<Answer> {
            let request = Request::read(viewer, body)?;
            Ok(match route {
                $(stringify!($name) => Answer::Json(serde_json::to_vec(&$route(&request, request.members()?)?)?),)*
                $(stringify!($file_name) => Answer::File($file_route(&request, request.members()?)?),)*
                _ => return Err(Error::Request(format!("there is no route `{route}`")).into()),
            })
        }

        #[test]
        fn the_pages_types_are_those_of_the_routes() {
            let mut types = typescript::Types::new();
            ts_rs::TypeVisitor::visit::<ApiError>(&mut types);
            $(types.add_route(stringify!($name), $route);)*
            $(types.add_file_route(stringify!($file_name), $file_route);)*
            types.check_file();
        }
    };
}

routes! {
    json {
        summary: summary::summary,
        findings: overview::findings,
        chain: overview::chain,
        load_symbols: overview::load_symbols,
        progress: overview::progress,
        notes: overview::notes,
        await_growth: live::await_growth,
        open_latest: live::open_latest,
        rows: tables::rows,
        pivot: tables::pivot,
        groups: listed::page::<tables::GroupsRequest>,
        timeline: tables::timeline,
        lanes: tables::lanes,
        lane_rows: tables::lane_rows,
        sql: listed::page::<tables::SqlRequest>,
        build_parallelism: build::parallelism,
        build_bars: build::bars,
        build_compare: listed::page::<build::Changes>,
        fleet_trend: listed::page::<fleet::TrendRequest>,
        fleet_outliers: listed::page::<fleet::OutlierRequest>,
        fleet_difference: listed::page::<fleet::DifferenceRequest>,
        heap_types: listed::page::<heap::Types>,
        heap_object: listed::page::<heap::ObjectRequest>,
        preset: stacks::preset,
        stack_table: stacks::table,
        stack_tree: stacks::tree,
        flame: stacks::flame,
        flame_chart: stacks::chart,
        source: stacks::source,
        command: export::command,
    }
    files {
        export: export::csv,
        save: overview::save,
    }
}

//! Takes a table out of the page: as CSV, or as the command that prints it.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use tracewell_answers::listing::write_csv;
use ts_rs::TS;

use super::listed::Listed;
use super::request::Request;
use super::{build, fleet, heap, overview, stacks, tables};

#[derive(Clone, Copy, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
enum TableRoute {
    Rows,
    Pivot,
    Groups,
    Sql,
    Chain,
    StackTable,
    StackTree,
    BuildCompare,
    FleetTrend,
    FleetOutliers,
    FleetDifference,
    HeapTypes,
    HeapObject,
}

/// Its other members are those of the table's own request.
#[derive(Deserialize, TS)]
pub struct ExportRequest {
    route: TableRoute,
    /// The columns that are on screen.
    shown: Vec<String>,
}

impl TableRoute {
    fn asked(self, request: &Request<'_>) -> Result<Box<dyn Listed>> {
        Ok(match self {
            Self::Rows => Box::new(request.members::<tables::RowsRequest>()?),
            Self::Pivot => Box::new(request.members::<tables::PivotRequest>()?),
            Self::Groups => Box::new(request.members::<tables::GroupsRequest>()?),
            Self::Sql => Box::new(request.members::<tables::SqlRequest>()?),
            Self::Chain => Box::new(request.members::<overview::ChainRequest>()?),
            Self::StackTable | Self::StackTree => Box::new(request.members::<stacks::StackTableRequest>()?),
            Self::BuildCompare => Box::new(build::Changes {}),
            Self::FleetTrend => Box::new(request.members::<fleet::TrendRequest>()?),
            Self::FleetOutliers => Box::new(request.members::<fleet::OutlierRequest>()?),
            Self::FleetDifference => Box::new(request.members::<fleet::DifferenceRequest>()?),
            Self::HeapTypes => Box::new(heap::Types {}),
            Self::HeapObject => Box::new(request.members::<heap::ObjectRequest>()?),
        })
    }
}

pub fn csv(request: &Request<'_>, ExportRequest { route, shown }: ExportRequest) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    write_csv(&mut text, &route.asked(request)?.export(request, &shown)?, usize::MAX)?;
    Ok(text)
}

#[derive(Serialize, TS)]
pub struct TypedCommand {
    text: String,
}

pub fn command(request: &Request<'_>, ExportRequest { route, shown }: ExportRequest) -> Result<TypedCommand> {
    let is_of_both = matches!(route, TableRoute::BuildCompare)
        || request.members::<stacks::StackRequest>()?.is_diff(request);
    let second = request.open.subjects.get(1).filter(|_| is_of_both || request.trace == 1);
    ensure!(
        second.is_none_or(|second| second.files.iter().all(|file| file.exists())),
        "no command reads the second trace, which is inside the first one's file"
    );
    Ok(TypedCommand { text: route.asked(request)?.command(request, &shown)?.to_string() })
}

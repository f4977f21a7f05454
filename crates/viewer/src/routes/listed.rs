//! A table's own request also gives its export, and the command that prints it, so that the three cannot differ.

use anyhow::Result;
use tracewell_answers::Command;
use tracewell_answers::listing::Listing;
use tracewell_query::Scan;

use super::request::Request;
use crate::table::Table;

/// What a table asks for. `shown` are the columns that are on screen.
pub trait Listed {
    /// Before the request's order is applied.
    fn scan(&self, request: &Request<'_>) -> Result<Scan>;

    fn command(&self, request: &Request<'_>, shown: &[String]) -> Result<Command>;

    /// What that command prints.
    fn export(&self, request: &Request<'_>, _shown: &[String]) -> Result<Listing> {
        Ok(Listing::new(self.scan(request)?, &[""; 0]).sorted(request.page.sort.clone())?)
    }
}

pub fn page<Asked: Listed>(request: &Request<'_>, asked: Asked) -> Result<Table> {
    request.page_of(&asked.scan(request)?)
}

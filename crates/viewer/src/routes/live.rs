//! Following a running recording. The page waits for it to grow, and then asks for that to be opened, unless the user
//! has begun to look closer meanwhile.

use anyhow::Result;
use serde::Serialize;
use tracewell_answers::{Facts, Stage};
use ts_rs::TS;

use super::request::{Nothing, Request};

#[derive(Serialize, TS)]
pub struct Growth {
    stage: Stage,
    has_grown: bool,
}

pub fn await_growth(request: &Request<'_>, _: Nothing) -> Result<Growth> {
    let (stage, has_grown) = request.viewer.await_growth()?;
    Ok(Growth { stage, has_grown })
}

/// The part of a summary that is quick to give.
#[derive(Serialize, TS)]
pub struct Latest {
    #[serde(flatten)]
    facts: Facts,
    version: u32,
}

pub fn open_latest(request: &Request<'_>, _: Nothing) -> Result<Latest> {
    let open = request.viewer.open_latest();
    Ok(Latest { facts: open.subject(0)?.facts(), version: open.version })
}

//! What a query may use, so that a careless one stops with a message and leaves the machine alone.
#![allow(unsafe_code, reason = "SQLite's count of the bytes in its temporary files")]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rusqlite::{Connection, ErrorCode, ffi};

use crate::{Error, Result, check_cancelled};

const MAX_QUERY_BYTES: usize = 1 << 20;
/// For SQLite itself, in the whole process.
const MAX_WORKING_BYTES: usize = 2 << 30;
/// For the result, and the values that percentiles keep.
const MAX_KEPT_BYTES: usize = 1 << 30;
/// For what SQLite writes while it sorts. The folder for temporary files is often memory too.
const MAX_SPILLED_BYTES: i64 = 16 << 30;
/// SQLite looks for a reason to stop after this many of its steps.
const STEPS_BETWEEN_CHECKS: i32 = 10_000;

pub(super) fn check_length(query: &str) -> Result<()> {
    if query.len() > MAX_QUERY_BYTES {
        return Err(Error::Request(format!(
            "SQL: the query is over the limit of {} MiB",
            MAX_QUERY_BYTES >> 20
        )));
    }
    Ok(())
}

struct Handle(*mut ffi::sqlite3);

// SAFETY: it is used only by the connection's own progress handler, on whichever thread holds the connection.
unsafe impl Send for Handle {}

impl Handle {
    fn spilled_bytes(&self) -> i64 {
        let mut bytes = 0;
        let mut unused = 0;
        // SAFETY: the connection is running the handler that calls this, and so is open.
        unsafe {
            ffi::sqlite3_db_status64(self.0, ffi::SQLITE_DBSTATUS_TEMPBUF_SPILL, &mut bytes, &mut unused, 0)
        };
        bytes
    }
}

/// What one query has used. Clones share it.
#[derive(Clone, Default)]
pub(super) struct Limits {
    kept_bytes: Arc<AtomicUsize>,
    has_spilled_too_much: Arc<AtomicBool>,
}

impl Limits {
    pub fn impose(&self, database: &mut Connection) -> rusqlite::Result<()> {
        database.query_row(&format!("pragma hard_heap_limit = {MAX_WORKING_BYTES}"), [], |_| Ok(()))?;
        // SAFETY: the handle is only read from, and only while the connection runs its handler.
        let handle = Handle(unsafe { database.handle() });
        let has_spilled_too_much = self.has_spilled_too_much.clone();
        let must_stop = move || {
            has_spilled_too_much.store(handle.spilled_bytes() > MAX_SPILLED_BYTES, Relaxed);
            has_spilled_too_much.load(Relaxed) || check_cancelled().is_err()
        };
        database.progress_handler(STEPS_BETWEEN_CHECKS, Some(must_stop))
    }

    /// Counts memory that is kept outside SQLite.
    pub fn keep(&self, bytes: usize) -> rusqlite::Result<()> {
        if self.kept_bytes.fetch_add(bytes, Relaxed) + bytes > MAX_KEPT_BYTES {
            return Err(rusqlite::Error::UserFunctionError("too much is kept".into()));
        }
        Ok(())
    }

    /// The limit that a query failed on, if it did.
    pub fn explain(&self, cause: &rusqlite::Error) -> Option<Error> {
        let problem = if self.kept_bytes.load(Relaxed) > MAX_KEPT_BYTES {
            format!("the result is over the limit of {} GiB", MAX_KEPT_BYTES >> 30)
        } else if self.has_spilled_too_much.load(Relaxed) {
            format!("its temporary files are over the limit of {} GiB", MAX_SPILLED_BYTES >> 30)
        } else {
            match cause.sqlite_error_code()? {
                ErrorCode::OutOfMemory => {
                    format!("it needs more than the limit of {} GiB of memory", MAX_WORKING_BYTES >> 30)
                }
                ErrorCode::TooBig => "one of its values is over the limit of 1 GB".into(),
                ErrorCode::OperationInterrupted => return Some(Error::Cancelled),
                _ => return None,
            }
        };
        Some(Error::Request(format!("SQL: {problem}. Select fewer rows or columns, or add `limit`")))
    }
}

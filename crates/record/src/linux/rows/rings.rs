//! The operations of io_uring. `bpf/rings.h` says what their events hold.

use tracewell_base::Cursor;
use tracewell_model::tables::{FileIo, Network};

use super::calls::joined;
use super::{Rows, Submission};
use crate::linux::bpf::{Event, MOST_SUBMISSIONS, take_path};

/// In the order of `enum ring_work`.
const FILE_OPERATIONS: [&str; 4] = ["read", "write", "flush", "open"];
const SOCKET_OPERATIONS: [&str; 4] = ["send", "receive", "connect", "accept"];

impl Rows {
    pub(super) fn add_submission(&mut self, event: &Event<'_>) {
        // A program may ask to hear of no completion.
        if self.submissions.len() > 4 * MOST_SUBMISSIONS as usize {
            self.submissions.clear();
        }
        let offset = Some(event.values[1].cast_signed()).filter(|&offset| offset >= 0);
        let mut data = Cursor::new(event.data);
        let path = (!event.data.is_empty()).then(|| joined(take_path(&mut data), &data.utf8()));
        let submission = Submission { path, time_ns: self.tasks.now_ns, offset, stack: self.stack(event) };
        self.submissions.insert(event.values[0], submission);
    }

    pub(super) fn add_completion(&mut self, event: &Event<'_>) -> Option<()> {
        let [request, result, settled_offset, _] = event.values;
        let result = result.cast_signed();
        let Submission { path, time_ns, offset, stack } = self.submissions.remove(&request)?;
        let work = (event.detail as usize).checked_sub(1)?;
        if let Some(operation) = FILE_OPERATIONS.get(work) {
            let path =
                if event.data.is_empty() { path } else { Some(take_path(&mut Cursor::new(event.data))) };
            let row = FileIo {
                time_ns,
                duration_ns: Some(self.tasks.now_ns - time_ns),
                thread: self.thread(event.task, event.cpu),
                stack,
                ..self.file_row(
                    operation,
                    path.as_deref(),
                    offset.or(Some(settled_offset.cast_signed())),
                    result,
                )
            };
            self.writer.push(&row);
        } else {
            let operation = *SOCKET_OPERATIONS.get(work - FILE_OPERATIONS.len())?;
            let bytes = ["send", "receive"].contains(&operation).then_some(result);
            let row = self.network_row(event, operation)?;
            self.writer.push(&Network { bytes, stack, ..row });
        }
        Some(())
    }
}

//! System calls, and the file operations among them.

use tracewell_model::tables::FileIo;

use crate::flags;
use crate::linux::bpf::Task;
use crate::linux::bpf::calls::Shape;
use crate::linux::diagnostics;
use crate::linux::hits::Entered;
use crate::linux::perf::Sample;
use crate::linux::procfs::Opened;
use crate::linux::rows::Rows;
use crate::linux::rows::calls::joined;

const LONGEST_PATH: usize = 4096;

fn text_on_stack(hit: &Sample<'_>, address: u64) -> Option<String> {
    let user = hit.user?;
    let offset = usize::try_from(address.checked_sub(user.registers.sp())?).ok()?;
    let rest = user.bytes.slice(offset, user.bytes.len().checked_sub(offset)?.min(LONGEST_PATH))?;
    let text = rest.until_nul();
    (text.len() < rest.len()).then(|| String::from_utf8_lossy(&text).into_owned())
}

/// With `O_TMPFILE`, the path is that of a folder.
fn opens_nameless_file(entered: &Entered) -> bool {
    let flags = entered.argument(entered.call.other + 1).filter(|_| entered.call.is_among("open openat"));
    flags.is_some_and(|flags| flags as i32 & libc::O_TMPFILE == libc::O_TMPFILE)
}

impl Rows {
    /// The path that a call was given, if it can be had for sure.
    fn path_given(&self, hit: &Sample<'_>, entered: &Entered) -> Option<String> {
        let address = entered.argument(entered.call.other)?;
        let given = match address {
            0 => String::new(),
            _ => {
                text_on_stack(hit, address).or_else(|| self.tasks.get(hit.pid)?.space.constant_at(address))?
            }
        };
        Some(match &entered.opened {
            Some(Opened::File(Some(folder))) => joined(folder.clone(), &given),
            _ => given,
        })
    }

    /// The files of a call, each with its operation.
    fn files_of(
        &mut self,
        hit: &Sample<'_>,
        record_ns: u64,
        entered: &Entered,
        result: i64,
    ) -> [(Option<Opened>, &'static str); 2] {
        let own = match entered.call.shape {
            Shape::OnDescriptor | Shape::Closes | Shape::Copies => entered.opened.clone(),
            Shape::Opens if result >= 0 => {
                let path = self.path_given(hit, entered).filter(|_| !opens_nameless_file(entered));
                self.hits.as_mut().map(|hits| hits.calls.open(hit.pid, result as i32, record_ns, path))
            }
            // With an empty path, it is about the descriptor.
            Shape::Opens | Shape::OnPath => match (self.path_given(hit, entered), &entered.opened) {
                (Some(path), opened) if path.is_empty() => opened.clone(),
                (path, _) => Some(Opened::File(path)),
            },
            _ => Some(Opened::Other),
        };
        let target =
            if entered.call.shape == Shape::Copies { entered.target.clone() } else { Some(Opened::Other) };
        [(own, entered.call.operation), (target, "write")]
    }

    pub(super) fn add_traced_call(
        &mut self,
        hit: &Sample<'_>,
        record_ns: u64,
        entered: &Entered,
        result: i64,
    ) -> Option<()> {
        let enabled = &self.hits.as_ref()?.enabled;
        let (has_calls, has_files) = (enabled.has(flags::SYSCALL), enabled.has(flags::FILE_IO));
        let time_ns = self.tasks.trace_time(entered.record_ns);
        let duration_ns = self.tasks.now_ns - time_ns;
        let thread = self.thread(Task::Known { pid: hit.pid, tid: hit.tid }, 0);
        if has_calls {
            let stack = self.stack_of_hit(hit, flags::SYSCALL);
            self.push_syscall(entered.place, (time_ns, duration_ns), thread, result, stack);
        }
        for (opened, operation) in
            self.files_of(hit, record_ns, entered, result).into_iter().filter(|_| has_files)
        {
            let path = match opened {
                Some(Opened::File(path)) => path,
                None if result >= 0 => {
                    self.writer.diagnose(&diagnostics::UNKNOWN_DESCRIPTORS, 1, Some(time_ns));
                    continue;
                }
                _ => continue,
            };
            if path.is_none() {
                self.writer.diagnose(&diagnostics::UNKNOWN_PATHS, 1, Some(time_ns));
            }
            let row = FileIo {
                time_ns,
                duration_ns: Some(duration_ns),
                thread,
                stack: self.stack_of_hit(hit, flags::FILE_IO),
                ..self.file_row(operation, path.as_deref(), entered.offset(), result)
            };
            self.writer.push(&row);
        }
        Some(())
    }
}

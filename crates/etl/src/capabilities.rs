//! What holds of every trace that ETW records.

use tracewell_model::{Capabilities, StackStarts};

/// The Idle and System processes.
const KERNEL_PIDS: [u32; 2] = [0, 4];

pub fn capabilities() -> Capabilities {
    Capabilities {
        samples_idle_cpus: true,
        switches_every_thread: true,
        gives_lone_frames: true,
        samples_waiting_threads: false,
        has_lasting_samples: false,
        // ETW does not say whether a walk was whole, so the outermost module decides, as in PerfView.
        stack_starts: Some(StackStarts {
            modules: vec!["ntdll".into()],
            kernel_pids: KERNEL_PIDS.into(),
            kernel_modules: ["ntoskrnl", "ntkrnlmp", "ntkrnlpa"].map(String::from).into(),
        }),
    }
}

//! Brings what an earlier release stored up to date as it is opened. The file stays as it is.

use tracewell_model::{Capabilities, Manifest, StackStarts};

/// The first release stated no capabilities, and took these of every trace that came from an ETL.
pub(crate) fn add_capabilities(manifest: &mut Manifest) {
    if manifest.capabilities != Capabilities::default() || !manifest.comes_from("etl") {
        return;
    }
    let stack_starts = Some(StackStarts {
        modules: vec!["ntdll".into()],
        kernel_pids: vec![0, 4],
        kernel_modules: vec!["ntoskrnl".into(), "ntkrnlmp".into(), "ntkrnlpa".into()],
    });
    manifest.capabilities = Capabilities {
        samples_idle_cpus: true,
        switches_every_thread: true,
        gives_lone_frames: true,
        samples_waiting_threads: false,
        has_lasting_samples: false,
        stack_starts,
    };
}

//! Chooses how processes are followed, from what the kernel has refused, and says what that costs.

use tracewell_model::TraceWriter;

use super::{diagnostics, follow, procfs};
use crate::{Options, Problem, Scope, flags};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// Perf events, with BPF if that is allowed.
    Events,
    /// Ptrace, which takes samples too if it has a period.
    Traced {
        period_ns: Option<i64>,
    },
    Polled,
}

fn traced(options: &Options) -> Option<Route> {
    let is_possible = options.scope == Scope::Command && !options.avoids_ptrace && procfs::is_our_own();
    let period_ns = 1_000_000_000 / i64::from(options.hz.min(follow::HIGHEST_HZ));
    let period_ns = options.flags.has(flags::PROFILE).then_some(period_ns);
    (is_possible && follow::try_tracing().is_ok()).then_some(Route::Traced { period_ns })
}

impl Route {
    /// Perf events alone miss the command lines of short processes, and know no memory or I/O.
    pub fn without_programs(options: &Options) -> Self {
        options.is_overview.then(|| traced(options)).flatten().unwrap_or(Self::Events)
    }

    /// `None` if nothing of what was asked for could be had. A command is worth running in any case.
    pub fn without_events(options: &Options) -> Option<Self> {
        let is_useful = options.scope == Scope::Command || !options.flags.has(flags::PROFILE);
        (is_useful && procfs::is_our_own()).then(|| traced(options).unwrap_or(Self::Polled))
    }

    pub fn explain(self, Problem { cause, remedy }: &Problem, writer: &mut TraceWriter) {
        const LIMITS: &str =
            "Set-user-id programs and debuggers cannot work under ptrace; --no-ptrace avoids it.";
        let (name, message) = match self {
            Self::Events => return,
            Self::Traced { period_ns: None } => {
                ("followed_by_ptrace", format!("Processes were followed through ptrace ({cause}). {LIMITS}"))
            }
            Self::Traced { period_ns: Some(period_ns) } => (
                "sampled_by_ptrace",
                format!(
                    "Running threads were sampled through ptrace, at {} Hz and with no kernel frames ({cause}). {LIMITS}",
                    1_000_000_000 / period_ns
                ),
            ),
            Self::Polled => (
                "followed_by_polling",
                format!(
                    "Processes were found by polling ({cause}). Those that lived under about 20 ms may be missing, as \
                     may the last moments and the exit code of others."
                ),
            ),
        };
        diagnostics::warn(name, message, remedy, writer);
    }
}

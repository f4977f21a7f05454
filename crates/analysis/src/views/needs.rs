//! What must be recorded for a view to have rows.

use tracewell_model::flags;

/// Every xperf command that is suggested has these.
const BASIC_FLAGS: [&str; 2] = [flags::PROC_THREAD, flags::LOADER];

#[derive(Clone, Copy)]
pub enum Needs {
    Kernel {
        /// xperf's flags, the one that matters most first.
        flags: &'static [&'static str],
        /// xperf's `-stackwalk` flags for it.
        stack_flags: &'static [&'static str],
        /// Our own options for it; `None` if only Windows has it.
        options: Option<&'static str>,
    },
    Other {
        /// What was not there.
        why: &'static str,
        /// Each would put it there.
        commands: &'static [&'static str],
        /// What to say instead if it was recorded, and gave nothing.
        if_enabled: Option<&'static IfEnabled>,
    },
}

pub struct IfEnabled {
    pub flag: &'static str,
    pub why: &'static str,
    /// Leads in the command.
    pub instead: &'static str,
    pub command: &'static str,
}

impl Needs {
    pub(super) const PROVIDER_COMMANDS: &[&str] =
        &["tracewell record --provider PROVIDER -- CMD", "xperf -start User -on PROVIDER:::'stack'"];
    pub const PROVIDER: Self =
        Self::other("No provider was enabled, or none wrote an event.", Self::PROVIDER_COMMANDS);

    pub const fn kernel(
        flags: &'static [&'static str],
        stack_flags: &'static [&'static str],
        options: &'static str,
    ) -> Self {
        Self::Kernel { flags, stack_flags, options: Some(options) }
    }

    pub const fn other(why: &'static str, commands: &'static [&'static str]) -> Self {
        Self::Other { why, commands, if_enabled: None }
    }

    pub(super) fn flags(self) -> &'static [&'static str] {
        if let Self::Kernel { flags, .. } = self { flags } else { &[] }
    }

    pub(super) fn main_flag(self) -> Option<&'static str> {
        self.flags().first().copied()
    }

    pub(super) fn can_have_stacks(self) -> bool {
        matches!(self, Self::Kernel { stack_flags: [_, ..], .. })
    }

    pub(super) fn commands(self) -> Vec<String> {
        match self {
            Self::Other { commands, .. } => commands.iter().map(|&command| command.into()).collect(),
            Self::Kernel { flags, stack_flags, options } => {
                let all_flags: Vec<&str> = BASIC_FLAGS
                    .iter()
                    .chain(flags.iter().filter(|flag| !BASIC_FLAGS.contains(flag)))
                    .copied()
                    .collect();
                let mut xperf = format!("xperf -on {}", all_flags.join("+"));
                if !stack_flags.is_empty() {
                    xperf += &format!(" -stackwalk {}", stack_flags.join("+"));
                }
                let ours = options.map(|options| format!("tracewell record {options} -- CMD"));
                ours.into_iter().chain([xperf]).collect()
            }
        }
    }
}

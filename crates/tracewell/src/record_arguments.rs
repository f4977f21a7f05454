//! The arguments that `record`, `start` and `top` share.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser};
use tracewell_record::flags::{self, FlagChange, PRESETS, Preset};
use tracewell_record::provider::Provider;
use tracewell_record::trigger::Trigger;
use tracewell_record::units::{parse_duration, parse_size};
use tracewell_record::{DEFAULT_HZ, HZ_RANGE, Options, Scope, control};

#[derive(clap::Args)]
pub struct RecordArgs {
    /// Where to save the trace [default: trace.twl; for `start` with a name, NAME.twl]. An earlier recording
    /// there is kept as FILE.old
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace FILE even if it is not a recording
    #[arg(long)]
    force: bool,
    /// What `stop`, `mark`, `snapshot`, `status` and `cancel` call this recording
    #[arg(long, value_parser = control::parse_name)]
    name: Option<String>,
    #[command(flatten)]
    events: EventArgs,
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    limits: LimitArgs,
    /// Under sudo, run CMD as the user who called sudo
    #[arg(long, requires = "command", help_heading = "Whose events")]
    as_caller: bool,
    /// The command to run, and its arguments; the recording ends when it does
    #[arg(trailing_var_arg = true, value_name = "CMD", help_heading = "Whose events")]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What to record")]
struct EventArgs {
    /// A set of flags and stacks for one kind of question [default: cpu, unless --on names flags]
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(
        PRESETS.iter().map(|preset| PossibleValue::new(preset.name).help(preset.purpose))
    ))]
    preset: Option<String>,
    /// A WPR profile to record too: FILE.wprp, FILE.wprp!NAME, or a built-in one's name
    #[arg(long, value_name = "PROFILE")]
    profile: Vec<String>,
    /// xperf's flags and groups, as in CSWITCH+DISK_IO; one after `-` is left out
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    on: Vec<FlagChange>,
    /// Flags whose events get stacks, or `all`
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    stacks: Vec<FlagChange>,
    /// GROUP:TRACEPOINT, usdt:BINARY:PROVIDER:PROBE, uprobe:BINARY:FUNCTION, uretprobe:BINARY:FUNCTION,
    /// etw:NAME[:KEYWORDS[:LEVEL]] or for .NET *EVENTSOURCE[:KEYWORDS[:LEVEL]], which
    /// `;stacks` and `;process=PID|NAME` may follow
    #[arg(long, value_name = "SPEC")]
    provider: Vec<Provider>,
    /// Sample a performance counter, such as cycles or cache-misses, once in each PERIOD counts
    #[arg(long, value_name = "NAME[:PERIOD]")]
    pmc: Vec<String>,
    /// Samples for each second of CPU time [default: 1000]
    #[arg(
        long,
        value_name = "N",
        value_parser = clap::value_parser!(u32).range(i64::from(*HZ_RANGE.start())..=i64::from(*HZ_RANGE.end())),
    )]
    hz: Option<u32>,
    /// Where perf events or BPF are refused, poll instead of using ptrace, which debuggers and sudo cannot run under
    #[arg(long)]
    no_ptrace: bool,
    /// The size of the kernel's buffers, one for samples and one for other events
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    buffer: Option<u64>,
}

#[derive(clap::Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Whose events")]
struct ScopeArgs {
    /// Running processes and their descendants
    #[arg(short, long, value_name = "PID", value_delimiter = ',')]
    pid: Vec<u32>,
    /// A cgroup and those below it
    #[arg(long, value_name = "PATH")]
    cgroup: Option<PathBuf>,
    /// Every process of this pid namespace, which on a host is the whole machine
    #[arg(short, long)]
    all: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "How much, and until when")]
struct LimitArgs {
    /// Stop after this long: seconds, or with a unit
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    duration: Option<i64>,
    /// Keep only the latest events, in this much disk: megabytes, or with a unit
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    ring: Option<u64>,
    /// Save a file and begin the next whenever this much has been recorded
    #[arg(long, value_name = "SIZE", value_parser = parse_size, conflicts_with = "ring")]
    rotate: Option<u64>,
    /// counter:NAME>VALUE[;for=TIME], event:SOURCE[;where=FIELD>VALUE], pair:SOURCE;stop=SOURCE;over=TIME[;key=FIELD],
    /// log:FILE~REGEX, eventlog:[LOG@]REGEX or dotnet:exception[~TYPE]|gen2|pause>TIME|COUNTER>VALUE;
    /// any of several stops the recording
    #[arg(long, value_name = "TRIGGER")]
    stop_on: Vec<Trigger>,
    /// How long to go on after a trigger
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = parse_duration, requires = "stop_on")]
    trigger_delay: i64,
    /// Lower the triggers' thresholds steadily, to zero after this long
    #[arg(long, value_name = "TIME", value_parser = parse_duration, requires = "stop_on")]
    decay: Option<i64>,
    /// Go on until the triggers have saved this many files
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..), requires = "stop_on")]
    captures: u32,
    /// A shell command to run after each file is saved; $TRACEWELL_FILE names it
    #[arg(long, value_name = "SCRIPT")]
    stop_command: Option<String>,
}

impl RecordArgs {
    pub fn names_output(&self) -> bool {
        self.output.is_some()
    }

    /// With this preset, if nothing says what to record.
    pub fn or_preset(mut self, name: &str) -> Self {
        let EventArgs { preset, on, stacks, profile, .. } = &mut self.events;
        if on.is_empty() && stacks.is_empty() && profile.is_empty() {
            preset.get_or_insert_with(|| name.into());
        }
        self
    }

    /// With no command and no scope, the scope is `Command`.
    pub fn into_options(self, in_background: bool) -> anyhow::Result<Options> {
        let Self { output, force, name, events, scope, limits, as_caller, command } = self;
        let preset = events.preset.as_deref().and_then(Preset::named);
        let is_unchosen = preset.is_none() && events.on.is_empty() && events.stacks.is_empty();
        let (mut flags, stacks) = match is_unchosen && !events.profile.is_empty() {
            true => Default::default(),
            false => flags::choose(preset, &events.on, &events.stacks),
        };
        if events.hz.is_some() {
            flags.add(flags::PROFILE);
        }
        let stem = name.as_deref().filter(|_| in_background).unwrap_or("trace");
        let mut options = Options {
            output: output.unwrap_or_else(|| format!("{stem}.twl").into()),
            scope: match scope.cgroup {
                Some(path) => Scope::Cgroup(path),
                None if scope.all => Scope::All,
                None if scope.pid.is_empty() => Scope::Command,
                None => Scope::Processes(scope.pid),
            },
            is_forced: force,
            command,
            as_caller,
            name,
            in_background,
            avoids_ptrace: events.no_ptrace,
            flags,
            stacks,
            pmc: events.pmc,
            hz: events.hz.unwrap_or(DEFAULT_HZ),
            buffer_bytes: events.buffer,
            ring_bytes: limits.ring,
            rotate_bytes: limits.rotate,
            duration_ns: limits.duration,
            triggers: limits.stop_on,
            trigger_delay_ns: limits.trigger_delay,
            decay_ns: limits.decay,
            captures: limits.captures,
            stop_command: limits.stop_command,
            ..Options::default()
        };
        options.use_preset(preset);
        events.provider.into_iter().for_each(|provider| options.add_provider(provider));
        for profile in &events.profile {
            tracewell_compat::add_profile(profile, &mut options)?;
        }
        Ok(options)
    }
}

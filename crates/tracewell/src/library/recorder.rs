use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tracewell_base::{Progress, Replacing};
use tracewell_record::control::{self, Named};
use tracewell_record::flags::{self, Preset};
use tracewell_record::units::MIN_SIZE_BYTES;
use tracewell_record::{Notice, Options, Scope};

use crate::{Error, ErrorKind, Result};

/// What to record. The words are those of `tracewell record`, and so are the privileges that it needs.
#[derive(Clone, Debug)]
pub struct Recorder {
    options: Options,
    preset: Option<String>,
    on: Vec<String>,
    stacks: Vec<String>,
    providers: Vec<String>,
}

/// A recording that has been saved.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recorded {
    /// The trace.
    pub path: PathBuf,
    /// The command's exit status as a shell gives it; 0 if the recording was stopped.
    pub exit_code: i32,
    /// The command's pid, if it is still running.
    pub running_pid: Option<u32>,
    /// What could not be recorded or went wrong, for people.
    pub warnings: Vec<String>,
}

fn parse_all<T: std::str::FromStr<Err = String>>(texts: &[String]) -> std::result::Result<Vec<T>, String> {
    texts.iter().map(|text| text.parse()).collect()
}

impl Recorder {
    fn of(scope: Scope, command: Vec<OsString>) -> Self {
        let options = Options { scope, command, ..Options::new("") };
        Self { options, preset: None, on: Vec::new(), stacks: Vec::new(), providers: Vec::new() }
    }

    /// A program with its arguments, and its descendants, until it ends.
    pub fn command(words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self::of(Scope::Command, words.into_iter().map(Into::into).collect())
    }

    /// Running processes other than this one, and their descendants.
    pub fn processes(pids: impl IntoIterator<Item = u32>) -> Self {
        Self::of(Scope::Processes(pids.into_iter().collect()), Vec::new())
    }

    /// The whole machine, or on Linux this pid namespace.
    pub fn machine() -> Self {
        Self::of(Scope::All, Vec::new())
    }

    /// `cpu`, which is the default, `waits`, `io`, `network`, `memory`, `dotnet`, `general` or `overview`.
    pub fn preset(self, name: impl Into<String>) -> Self {
        Self { preset: Some(name.into()), ..self }
    }

    /// xperf's flags, as in `CSWITCH+DISK_IO`.
    pub fn on(mut self, flags: impl Into<String>) -> Self {
        self.on.push(flags.into());
        self
    }

    /// The flags whose events get stacks.
    pub fn stacks(mut self, flags: impl Into<String>) -> Self {
        self.stacks.push(flags.into());
        self
    }

    /// A provider, written as for `--provider`.
    pub fn provider(mut self, provider: impl Into<String>) -> Self {
        self.providers.push(provider.into());
        self
    }

    /// Stops after this long.
    pub fn duration(mut self, duration: Duration) -> Self {
        self.options.duration_ns = Some(duration.as_nanos().try_into().unwrap_or(i64::MAX));
        self
    }

    /// Keeps only the latest events, in this much disk, which is at least 256 KiB.
    pub fn ring_bytes(mut self, bytes: u64) -> Self {
        self.options.ring_bytes = Some(bytes);
        self
    }

    /// The name by which a [`Recording`], or the command line, controls it.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.options.name = Some(name.into());
        self
    }

    /// Lets the trace replace a file that is not a recording.
    pub fn force(mut self) -> Self {
        self.options.is_forced = true;
        self
    }

    fn options(&self, output: &Path) -> std::result::Result<Options, String> {
        let preset = self
            .preset
            .as_ref()
            .map(|name| Preset::named(name).ok_or_else(|| format!("there is no preset `{name}`")))
            .transpose()?;
        let mut options = Options { output: output.into(), ..self.options.clone() };
        if options.ring_bytes.is_some_and(|bytes| bytes < MIN_SIZE_BYTES) {
            return Err(format!("a ring must have at least {MIN_SIZE_BYTES} bytes"));
        } else if options.scope == Scope::Command && options.command.is_empty() {
            return Err(tracewell_record::Error::NoCommand.to_string());
        }
        options.name = options.name.as_deref().map(control::parse_name).transpose()?;
        (options.flags, options.stacks) =
            flags::choose(preset, &parse_all(&self.on)?, &parse_all(&self.stacks)?);
        options.use_preset(preset);
        parse_all(&self.providers)?.into_iter().for_each(|provider| options.add_provider(provider));
        Ok(options)
    }

    /// Records until the command ends or something stops it, and saves the trace; `None` if it was cancelled.
    /// An earlier recording at `output` is kept as `NAME.old`, and any other file there is an error.
    /// `started` is called once events are being recorded.
    ///
    /// Ctrl-C and SIGTERM stop the recording, and from then on no longer end this process. On Linux that goes for
    /// SIGHUP and SIGQUIT too, and the limit on open files is raised as far as it may be.
    pub fn run(&self, output: impl AsRef<Path>, started: impl FnOnce()) -> Result<Option<Recorded>> {
        let options =
            self.options(output.as_ref()).map_err(|problem| Error::new(ErrorKind::Request, problem))?;
        let mut started = Some(started);
        let mut warnings = Vec::new();
        let mut notify = |notice| match notice {
            Notice::Started { problems, .. } => {
                warnings.extend(problems);
                started.take().into_iter().for_each(|call| call());
            }
            Notice::Warning(warning) => warnings.push(warning),
            Notice::Triggered(_) | Notice::Saved(_) => {}
        };
        let mut recording = tracewell_record::record(&options, &mut notify).map_err(Error::of_recording)?;
        let saved = recording.save(&Progress::default()).map_err(Error::of_recording)?;
        let path = recording.output.clone();
        let exit_code = recording.ending.exit_code();
        let running_pid = recording.running_command;
        recording.close(&mut notify);
        Ok(saved.map(|_| Recorded { path, exit_code, running_pid, warnings }))
    }
}

/// A named recording that is running: in another thread's [`Recorder::run`], or from `tracewell start`.
pub struct Recording(Named);

impl Recording {
    /// Finds one of this user's recordings.
    pub fn named(name: &str) -> Result<Self> {
        Named::find(Some(name)).map(Self).map_err(Error::of_recording)
    }

    /// Marks this moment.
    pub fn mark(&self, text: &str) -> Result<()> {
        self.0.mark(text).map_err(Error::of_recording)
    }

    /// Saves what it holds, and lets it go on.
    pub fn snapshot(&self, output: impl AsRef<Path>) -> Result<()> {
        let output = output.as_ref();
        let saved = self.0.snapshot(output, Replacing::EarlierOutput).map_err(Error::of_recording)?;
        if saved != output {
            let taken =
                format!("{} was taken meanwhile, so the snapshot is {}", output.display(), saved.display());
            return Err(Error::of_recording(taken));
        }
        Ok(())
    }

    /// Ends it, and returns the trace's path once that is saved.
    pub fn stop(self) -> Result<PathBuf> {
        self.0.stop(None, Replacing::EarlierOutput, &Progress::default()).map_err(Error::of_recording)
    }

    /// Ends it, and deletes what it holds.
    pub fn cancel(self) -> Result<()> {
        self.0.cancel().map_err(Error::of_recording)
    }
}

//! A folder in which one scenario runs this program, apart from the user's own recordings.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use tracewell_answers::Opening;
use tracewell_base::Progress;
use tracewell_engine::SymbolOptions;
use tracewell_model::Trace;
use tracewell_record::workload::{Answer, Script, Step};

const PATIENCE: Duration = Duration::from_secs(180);
const MESSAGES: &str = "messages.txt";

fn wait_for<T>(what: &str, mut look: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(found) = look()? {
            return Ok(found);
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    bail!("{what} did not end within {} s", PATIENCE.as_secs())
}

/// A child that does not outlast its scenario.
pub struct Running(Child);

impl Running {
    pub fn has_ended(&mut self) -> Result<bool> {
        Ok(self.0.try_wait()?.is_some())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Stage {
    folder: PathBuf,
    program: PathBuf,
}

impl Stage {
    pub fn new(folder: PathBuf) -> Result<Self> {
        fs::create_dir(&folder)?;
        Ok(Self { folder, program: std::env::current_exe()? })
    }

    pub fn script(&self, steps: &[Step]) -> Script {
        Script { folder: self.folder.clone(), steps: steps.into(), ..Script::default() }
    }

    /// `line` is parted at its spaces. A script is run as its command, or with no line by itself.
    pub fn spawn(&self, line: &str, script: Option<&Script>) -> Result<Running> {
        let mut command = Command::new(&self.program);
        command.args(line.split_whitespace());
        if let Some(script) = script {
            if !line.is_empty() {
                command.arg("--").arg(&self.program);
            }
            command.arg("doctor-workload").arg(serde_json::to_string(script)?);
        }
        // A pipe would stay open for as long as any descendant lives.
        let messages = File::options().create(true).append(true).open(self.folder.join(MESSAGES))?;
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(messages).current_dir(&self.folder);
        command
            .env("TRACEWELL_RUNTIME", self.folder.join("run"))
            .env("TRACEWELL_CACHE", self.folder.join("cache"));
        Ok(Running(command.env_remove("SUDO_UID").env_remove("SUDO_GID").spawn()?))
    }

    pub fn run(&self, line: &str, script: Option<&Script>) -> Result<()> {
        let name = format!("`{}`", line.split_whitespace().next().unwrap_or("doctor-workload"));
        let known = self.messages().len();
        let mut running = self.spawn(line, script)?;
        let status = wait_for(&name, || Ok(running.0.try_wait()?))?;
        ensure!(status.success(), "{name} failed: {}", self.messages().get(known..).unwrap_or_default());
        Ok(())
    }

    /// What its commands have printed for a person.
    pub fn messages(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join(MESSAGES)).unwrap_or_default()).into()
    }

    /// Waits until the workload has taken its steps. `has_failed` cuts that short.
    pub fn answer(&self, mut has_failed: impl FnMut() -> Result<bool>) -> Result<Answer> {
        let text = wait_for("the workload", || match fs::read(self.script(&[]).answer_file()) {
            Err(_) if has_failed()? => bail!("the workload gave no answer: {}", self.messages()),
            text => Ok(text.ok()),
        })?;
        Ok(serde_json::from_slice(&text)?)
    }

    /// Its recordings, in no order.
    pub fn files(&self) -> Vec<PathBuf> {
        let all = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        all.filter(|file| file.extension().is_some_and(|extension| extension == "twl")).collect()
    }

    /// Only symbols that lie on this machine are looked up.
    pub fn traces(&self, with_names: bool) -> Result<Vec<Trace>> {
        let opening = Opening { symbols: with_names.then(SymbolOptions::default), ..Opening::default() };
        let load = |file: PathBuf| Ok(opening.load(&[file], &Progress::default())?.trace);
        self.files().into_iter().map(load).collect()
    }

    /// Ends any recording that is left, and then a workload that pauses.
    pub fn clear(&self) {
        let has_note = |entry: fs::DirEntry| entry.path().extension().is_some_and(|own| own == "json");
        if fs::read_dir(self.folder.join("run")).into_iter().flatten().flatten().any(has_note) {
            _ = self.run("cancel", None);
        }
        _ = fs::remove_file(self.script(&[]).answer_file());
    }
}

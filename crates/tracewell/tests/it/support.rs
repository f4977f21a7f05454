//! Runs the built program in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub struct Sandbox(tempfile::TempDir);

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let sandbox = Self::new();
        sandbox.write(name, content);
        sandbox
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// The program, with nothing of the user's own: no cache and no symbol servers.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tracewell"));
        command.args(arguments).current_dir(self.0.path()).env("TRACEWELL_CACHE", self.path("cache"));
        command.env("TRACEWELL_VIEWS", self.path("views")).env("TRACEWELL_NOTES", self.path("cache/notes"));
        for variable in [
            "_NT_SYMBOL_PATH",
            "_NT_ALT_SYMBOL_PATH",
            "_NT_SOURCE_PATH",
            "DEBUGINFOD_URLS",
            "TRACEWELL_DEBUGINFOD_URLS",
        ] {
            command.env_remove(variable);
        }
        for proxy in ["all_proxy", "http_proxy", "https_proxy", "no_proxy"] {
            command.env_remove(proxy).env_remove(proxy.to_uppercase());
        }
        command
    }

    /// The program under a shell's `setup`, such as a `ulimit`.
    #[cfg(target_os = "linux")]
    pub fn run_after(&self, setup: &str, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut after(setup, &self.command(arguments)))
    }

    /// The output of another program, which must succeed.
    #[track_caller]
    pub fn tool(&self, program: &str, arguments: &[&str]) -> String {
        let outcome = Outcome::of(Command::new(program).args(arguments).current_dir(self.0.path()));
        assert_eq!(outcome.code, Some(0), "{program}: {}", outcome.stderr);
        outcome.stdout
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// The output of a run that must succeed.
    #[track_caller]
    pub fn text(&self, arguments: &[&str]) -> String {
        let outcome = self.run(arguments);
        assert_eq!(outcome.code, Some(0), "{arguments:?}: {}", outcome.stderr);
        outcome.stdout
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[arguments, &["--format", "json"]].concat())).unwrap()
    }

    #[track_caller]
    pub fn rows(&self, arguments: &[&str]) -> Vec<Value> {
        serde_json::from_value(self.json(arguments)).unwrap()
    }
}

/// Far more memory and CPU time than a test needs, and far less than a runaway takes.
#[cfg(target_os = "linux")]
pub const CAPS: &str = "ulimit -d 800000; ulimit -t 60; export RAYON_NUM_THREADS=2";

#[cfg(target_os = "linux")]
pub fn after(setup: &str, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", &format!("{setup}; exec \"$0\" \"$@\"")])
        .arg(command.get_program())
        .args(command.get_args());
    shell.current_dir(command.get_current_dir().unwrap_or(Path::new(".")));
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    shell
}

pub fn corpus() -> PathBuf {
    std::env::var_os("TRACEWELL_CORPUS").expect("TRACEWELL_CORPUS names the folder of real traces").into()
}

pub fn expected() -> PathBuf {
    std::env::var_os("TRACEWELL_EXPECTED")
        .expect("TRACEWELL_EXPECTED names the folder of other tools' results")
        .into()
}

/// The first row whose `column` is `value`.
#[track_caller]
pub fn row<'a>(rows: &'a [Value], column: &str, value: impl Into<Value>) -> &'a Value {
    let value = value.into();
    rows.iter()
        .find(|row| row[column] == value)
        .unwrap_or_else(|| panic!("no row has {column} = {value}: {rows:?}"))
}

pub fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

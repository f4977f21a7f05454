//! Builds the page with npm, in a copy of `web`, so that nothing is written beside the sources.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

const NOT_SOURCES: [&str; 5] = ["node_modules", "dist", "tests", "test-results", "playwright-report"];
const WAY_OUT: &str =
    "Install Node.js 20 or later with npm, or build without the viewer: add --no-default-features.";

fn copy_sources(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if NOT_SOURCES.iter().any(|name| entry.file_name() == *name) {
            continue;
        }
        println!("cargo::rerun-if-changed={}", entry.path().display());
        if entry.file_type()?.is_dir() {
            copy_sources(&entry.path(), &to.join(entry.file_name()))?;
        } else {
            fs::copy(entry.path(), to.join(entry.file_name()))?;
        }
    }
    Ok(())
}

fn npm(folder: &Path, arguments: &[&str]) -> io::Result<()> {
    let program = if cfg!(windows) { "npm.cmd" } else { "npm" };
    let output = Command::new(program).args(arguments).current_dir(folder).output();
    let output = output.map_err(|cause| io::Error::other(format!("cannot run npm: {cause}")))?;
    if output.status.success() {
        return Ok(());
    }
    eprintln!("{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    Err(io::Error::other(format!("`npm {}` failed", arguments.join(" "))))
}

fn build() -> io::Result<()> {
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").unwrap_or_default()).join("web");
    _ = fs::remove_dir_all(folder.join("src"));
    copy_sources(Path::new("web"), &folder)?;
    let (lock, installed) =
        (folder.join("package-lock.json"), folder.join("node_modules/installed-lock.json"));
    if fs::read(&installed).ok() != Some(fs::read(&lock)?) {
        npm(&folder, &["ci", "--omit=dev", "--no-audit", "--no-fund"])?;
        fs::copy(lock, installed)?;
    }
    npm(&folder, &["run", "build"])
}

fn main() {
    if let Err(cause) = build() {
        eprintln!("The viewer's page could not be built: {cause}. {WAY_OUT}");
        std::process::exit(1);
    }
}

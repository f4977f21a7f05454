//! Stands in for the recorder on systems that have none.

use std::path::Path;

use crate::capture::Capture;
use crate::{Check, Error, Listed, Options};

pub fn start(_: &Options, _: &Path) -> Result<Box<dyn Capture>, Error> {
    Err(Error::Unsupported)
}

pub fn detach() -> Result<(), Error> {
    Err(Error::Unsupported)
}

pub fn examine() -> Result<Vec<Check>, Error> {
    Err(Error::Unsupported)
}

pub fn list_providers(_: &dyn Fn(&str) -> bool) -> Result<Vec<Listed>, Error> {
    Err(Error::Unsupported)
}

pub fn list_probes(_: &Path) -> Result<Vec<Listed>, Error> {
    Err(Error::Unsupported)
}

pub fn spawn_to_outlive(command: &mut std::process::Command) -> std::io::Result<std::process::Child> {
    command.spawn()
}

pub fn list_counters() -> Vec<(u32, String)> {
    Vec::new()
}

pub fn list_processes() -> Vec<(u32, String)> {
    Vec::new()
}

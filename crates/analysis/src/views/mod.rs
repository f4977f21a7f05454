//! Each view is declared once, in the file of its subject. The command line, the viewer, SQL, help and "why is this
//! empty?" all come from that.

pub mod all_events;
pub mod boot;
pub mod builds;
pub mod compiler;
pub mod configuration;
pub mod counters;
pub mod cpu;
pub mod desktop;
pub mod detailed;
pub mod drivers;
pub mod events;
pub mod gpu;
pub mod handles;
pub mod heap;
pub mod lifetimes;
pub mod locks;
pub mod managed;
pub mod memory;
pub mod net_memory;
pub mod network;
pub mod power;
pub mod presents;
pub mod requests;
pub mod scheduling;
pub mod services;
pub mod sets;
pub mod storage;

mod advice;
mod chunked;
mod event_columns;
mod grouping;
mod needs;
mod open;
mod own;
mod own_query;
mod provider;
mod readings;
mod seen;
mod view;

pub use advice::Advice;
pub use needs::Needs;
pub use open::{Opened, RowCount};
pub use view::{Feed, Frames, NextStep, Source, StackFeed, View, WaitPart, group};

use crate::{Error, Result};

/// The views of each subject, in the order in which they are listed.
const SUBJECTS: &[&[View]] = &[
    lifetimes::VIEWS,
    events::VIEWS,
    counters::VIEWS,
    boot::VIEWS,
    services::VIEWS,
    desktop::VIEWS,
    cpu::VIEWS,
    sets::VIEWS,
    scheduling::VIEWS,
    locks::VIEWS,
    power::VIEWS,
    gpu::VIEWS,
    presents::VIEWS,
    storage::VIEWS,
    drivers::VIEWS,
    network::VIEWS,
    requests::VIEWS,
    memory::VIEWS,
    net_memory::VIEWS,
    handles::VIEWS,
    heap::VIEWS,
    managed::VIEWS,
    configuration::VIEWS,
    compiler::VIEWS,
];

/// These repeat the others, so a summary leaves them out.
const REPEATING: &[&[View]] = &[builds::VIEWS, all_events::VIEWS];

pub(crate) fn built_in() -> impl Iterator<Item = &'static View> {
    SUBJECTS.iter().chain(REPEATING).copied().flatten()
}

/// Takes the name and the text of each of a user's views, once for the process. Returns what is wrong with those that
/// it leaves out.
pub fn declare(files: Vec<(String, String)>) -> Vec<String> {
    own::declare(files, |name| built_in().any(|view| view.name == name))
}

/// Every view that can be asked for by name.
pub fn all() -> impl Iterator<Item = &'static View> {
    built_in().chain(own::declared())
}

/// Those that a summary lists.
pub fn main_ones() -> impl Iterator<Item = &'static View> {
    SUBJECTS.iter().copied().flatten().chain(own::declared())
}

pub fn find(name: &str) -> Result<&'static View> {
    let wanted = name.replace('-', "_").replace("utilisation", "utilization");
    let found = all().find(|view| view.name.eq_ignore_ascii_case(&wanted));
    found.ok_or_else(|| Error::unknown("view", name, all().map(|view| view.name)))
}

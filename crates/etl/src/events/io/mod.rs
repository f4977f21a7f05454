//! Disks, files, the registry and the network.

pub mod disk;
pub mod drivers;
pub mod files;
pub mod network;
pub mod paths;
pub mod registry;

//! The file as a sequence of records in time order. Nothing here knows what a payload means.

pub mod buffer;
pub mod clock;
pub mod index;
pub mod logfile;
pub mod merge;
pub mod record;
pub mod repeats;
pub mod xpress;
pub mod xpress_huffman;
mod zone;

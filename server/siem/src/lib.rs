//! The formats of the feed's events, the sinks that push them, and the `tail` command. `docs/siem.md` is the manual.
#![forbid(unsafe_code)]

mod describe;
mod format;
pub mod sink;
pub mod tail;

pub use format::Format;
pub use sink::{Feed, SinkConfig, run_sink};

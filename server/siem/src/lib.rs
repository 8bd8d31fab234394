//! The formats of the feed's events, and the sinks that push them. `docs/siem.md` is the manual.
#![forbid(unsafe_code)]

mod describe;
mod format;
pub mod sink;

pub use describe::SEVERITY_NAMES;
pub use format::terminal::{origin, terminal_line};
pub use format::{Format, json_line};
pub use sink::{Feed, SinkConfig, run_sink};

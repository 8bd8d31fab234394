//! The commands that work on a stream: `sign`, `send` and `tail`.

mod follow;
mod process;
#[allow(dead_code, reason = "the tests of the formats use the rest")]
#[path = "../../../siem/tests/siem/samples.rs"]
mod samples;
mod send;
mod sign;
#[path = "../../../client/tests/support/mod.rs"]
mod support;
mod tail;

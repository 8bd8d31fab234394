//! Evidence bundles: writing one from a [`Source`], and checking one with nothing but a trust file.
//!
//! `docs/bundle-format.md` gives every byte. Verdicts come from the verifier's `LogCheck`, on both sides.
#![forbid(unsafe_code)]
#![cfg_attr(not(feature = "write"), allow(dead_code, reason = "each encoder stands beside its decoder"))]

mod bag;
mod evidence;
mod examine;
#[cfg(feature = "write")]
mod export;
mod fault;
mod head;
#[cfg(feature = "write")]
mod identify;
mod multiproof;
mod report;
mod request;
mod scrutiny;
mod source;
mod statement;
pub mod timestamp;
mod verify;

#[cfg(feature = "write")]
pub use bag::write::append_token;
#[cfg(feature = "write")]
pub use export::{Disclosure, Error, Summary, export, preview};
pub use fault::Fault;
#[cfg(feature = "write")]
pub use identify::identify;
pub use report::{lines, text};
pub use request::{IndexRange, Request, unix_milliseconds};
pub use source::{FalseCommitment, Mismatch, Node, Source, StampedCheckpoint};
pub use statement::{Base64Hash, Statement};
#[cfg(feature = "os")]
pub use verify::verify;
pub use verify::{Contents, Options, OtherDevice, Outcome, verify_in_memory};

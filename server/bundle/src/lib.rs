//! Evidence bundles: writing one from a [`Source`], and checking one with nothing but a trust file.
//!
//! `docs/bundle-format.md` gives every byte. Verdicts come from the verifier's `LogCheck`, on both sides.
#![forbid(unsafe_code)]

mod bag;
mod evidence;
mod examine;
mod export;
mod fault;
mod head;
mod identify;
mod multiproof;
mod report;
mod request;
mod scrutiny;
mod source;
mod statement;
pub mod timestamp;
mod verify;

pub use bag::write::append_token;
pub use export::{Error, Summary, export};
pub use fault::Fault;
pub use identify::identify;
pub use report::text;
pub use request::{IndexRange, Request};
pub use source::{FalseCommitment, Mismatch, Node, Source, StampedCheckpoint};
pub use statement::{Base64Hash, Statement};
pub use verify::{Contents, Outcome, verify};

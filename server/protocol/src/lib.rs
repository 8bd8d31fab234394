//! Sealtrail's formats, key schedule, certificates and proofs. `docs/protocol.md` gives every byte.
//!
//! This crate does no I/O and draws no randomness of its own, because the enclave links it.
#![forbid(unsafe_code)]

pub mod answer;
pub mod certificate;
pub mod codec;
pub mod content;
pub mod entry;
pub mod frame;
pub mod hash;
pub mod key_file;
mod proof;
pub mod provision;
pub mod receipt;
pub mod record;
pub mod registration;
pub mod request;
pub mod schedule;
pub mod suite;

pub use answer::{Answer, Certified, Fault};
pub use certificate::{CertificateKey, ComcId};
pub use codec::FormatError;
pub use entry::{Claim, Entry, Selector};
pub use record::{DeviceId, Parameters, Record, Scheme};
pub use registration::Registration;
pub use request::{Item, Refusal, RefusalCause, Request, Subject};
pub use suite::Suite;

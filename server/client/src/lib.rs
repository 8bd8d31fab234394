//! A blocking client for the backend's `/api/v1`, and what the commands, the gateway and the sinks share:
//! back-off, TLS settings, secrets and the log.
#![forbid(unsafe_code)]

pub mod authority;
pub mod backoff;
mod client;
mod error;
pub mod ingest;
pub mod log;
pub mod net;
mod remote;
mod secret;
pub mod sieve;
pub mod tls_fault;
pub mod witnesses;

pub use client::{Client, ClientArgs, Json, Page, Query, segment};
pub use error::{Error, Problem};
pub use sealtrail_verifier::text;
pub use secret::Secret;

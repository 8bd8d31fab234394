//! A blocking client for the backend's `/api/v1`, the `send` command, and what the gateway and the sinks share with
//! them: back-off, TLS settings, secrets and the escaping of other people's text.
#![forbid(unsafe_code)]

pub mod authority;
pub mod backoff;
mod client;
mod error;
pub mod ingest;
pub mod net;
mod remote;
mod secret;
pub mod send;
pub mod sieve;
pub mod text;

pub use client::{Client, ClientArgs, Json, Page, Query, segment};
pub use error::{Error, Problem};
pub use secret::Secret;

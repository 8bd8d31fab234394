//! The trusted state machine of a commitment server (ComC). `docs/protocol-comc.md` gives every byte.
//!
//! [`Enclave::call`] is the whole boundary: bytes in, bytes out. Sockets, files, clocks and timeouts are the host's.
#![forbid(unsafe_code)]

pub mod admission;
pub mod boundary;
pub mod channel;
mod comc;
mod devices;
mod enclave;
mod error;
pub mod identity;
mod job;
mod journal;
pub mod message;
pub mod order;
pub mod parcel;
mod places;
pub mod platform;
mod seal;
pub mod wire;

pub use comc::{Comc, Progress, Turn};
pub use enclave::Enclave;
pub use error::Error;
pub use job::Job;
pub use seal::SealError;

/// Fresh secret bytes: RDRAND inside an enclave, the operating system's source outside.
pub fn random<const N: usize>() -> zeroize::Zeroizing<[u8; N]> {
    let mut bytes = zeroize::Zeroizing::new([0; N]);
    getrandom::fill(&mut *bytes).expect("nothing can go on without randomness");
    bytes
}

/// A panic ends the process before it can poison a lock for anybody else.
const UNPOISONED: &str = "no thread has panicked";

//! A blocking client for commitment servers (ComCs): requests, enrolment, attestation and handover.
#![forbid(unsafe_code)]

pub mod attestation;
mod caller;
mod client;
pub mod deadline;
mod directory;
mod enrol;
mod error;
pub mod files;
mod orders;

pub use caller::CallerKey;
pub use client::{Client, Reply, Status};
pub use directory::Directory;
pub use enrol::{Absence, EnrolError, Enroller, enrol, give_share};
pub use error::{Cause, Error};
pub use files::FileError;
pub use orders::hand_over;
pub use sealtrail_comc::channel::{ChannelKey, Rejection};
pub use sealtrail_comc::parcel::{self, Parcel};

/// Unix time in seconds.
pub fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs())
}

//! Errors that name the ComC.

use std::io;

use sealtrail_protocol::registration::is_invisible;
use sealtrail_protocol::{ComcId, FormatError};
use sealtrail_verifier::trust::TrustedComc;

use crate::Rejection;
use crate::attestation::AttestationError;

/// No such error is evidence against an entry or a ComC: the most that it can cause is `pending`.
#[derive(Debug, thiserror::Error)]
#[error("ComC {label}: {cause}")]
pub struct Error {
    pub comc: ComcId,
    pub cause: Cause,
    label: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("the directory of ComCs has no address for it")]
    NoAddress,
    #[error("it is unreachable: {0}")]
    Unreachable(io::Error),
    #[error("it did not reply in time")]
    TimedOut,
    #[error("{0}")]
    Rejected(Rejection),
    /// The ComC's own words.
    #[error("it says: {}", printable(.0))]
    Denied(String),
    #[error("its reply was altered on the way, or does not fit the question")]
    Garbled,
    #[error("{0}")]
    Format(FormatError),
    #[error("{0}")]
    Attestation(AttestationError),
}

impl Error {
    /// Whether it is down or overloaded. One that refuses is not: somebody has to put that right.
    pub fn is_away(&self) -> bool {
        matches!(self.cause, Cause::Unreachable(_) | Cause::TimedOut | Cause::Rejected(Rejection::Crowded))
    }

    pub(crate) fn new(comc: &TrustedComc, address: Option<&str>, cause: Cause) -> Self {
        let at = address.map(|address| format!(" at {}", printable(address))).unwrap_or_default();
        Self { comc: comc.identity, cause, label: format!("{} (share {}){at}", printable(&comc.name), comc.share) }
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock => Self::TimedOut,
            io::ErrorKind::UnexpectedEof => Self::Unreachable(io::Error::other("it hung up; its log may say why")),
            io::ErrorKind::InvalidData => Self::Garbled,
            _ => Self::Unreachable(error),
        }
    }
}

/// A breached ComC chooses these words, so they must not steer a terminal or flood a log.
fn printable(text: &str) -> String {
    text.chars().take(400).map(|c| if is_invisible(c) { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

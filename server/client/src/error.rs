//! Why a call failed, and what to do about it.

use std::fmt;
use std::io::{self, ErrorKind};
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The URL, the token or the CA file is absent or unusable. Nothing was sent.
    #[error("{0}")]
    Setting(String),
    /// No whole reply came. `may_have_arrived` is false when the request surely never reached the backend.
    #[error("cannot reach the backend at {url}: {cause}. Check that it is running, and that SEALTRAIL_URL names it")]
    Unreachable { url: String, cause: String, may_have_arrived: bool },
    #[error("no TLS session with {url}: {cause}")]
    Tls { url: String, cause: String },
    /// The backend, or a proxy before it, said no.
    #[error("{0}")]
    Problem(Problem),
    #[error("cannot read the reply from {url}: {cause}. Check that SEALTRAIL_URL names a backend of this release")]
    Unreadable { url: String, cause: String },
    /// A download's destination failed.
    #[error("cannot write the download: {0}")]
    Write(io::Error),
}

/// An RFC 9457 problem document. A reply that holds none gives its status and the status's name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub status: u16,
    pub title: String,
    pub detail: Option<String>,
    pub retry_after: Option<Duration>,
}

impl Error {
    /// The HTTP status of a problem.
    pub fn status(&self) -> Option<u16> {
        if let Self::Problem(problem) = self { Some(problem.status) } else { None }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        if let Self::Problem(problem) = self { problem.retry_after } else { None }
    }

    /// Whether the same call may succeed later with nothing changed on this side.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. }) || matches!(self.status(), Some(408 | 429 | 500 | 502 | 503 | 504))
    }

    /// Whether the backend surely did nothing, so that any call can be repeated.
    pub(crate) fn had_no_effect(&self) -> bool {
        matches!(self, Self::Unreachable { may_have_arrived: false, .. }) || self.status() == Some(429)
    }

    pub(crate) fn from_transport(url: &str, error: ureq::Error) -> Self {
        use ureq::Error as Ureq;
        let url = url.to_owned();
        if let Some(cause) = crate::tls_fault::explain(&error, "SEALTRAIL_CA") {
            return Self::Tls { url, cause };
        }
        let (cause, may_have_arrived) = match error {
            Ureq::Protocol(_) if url.starts_with("http:") => {
                return Self::Unreadable { url, cause: "it is not HTTP, and may be TLS, which takes https://".into() };
            }
            Ureq::Protocol(_) | Ureq::BodyExceedsLimit(_) | Ureq::LargeResponseHeader(..) => {
                return Self::Unreadable { url, cause: error.to_string() };
            }
            Ureq::Http(_) | Ureq::BadUri(_) => return Self::Setting(format!("cannot make the request: {error}")),
            Ureq::Io(cause) => (cause.to_string(), cause.kind() != ErrorKind::ConnectionRefused),
            Ureq::HostNotFound | Ureq::ConnectionFailed => (error.to_string(), false),
            Ureq::Timeout(ureq::Timeout::Connect) => ("the connection timed out".into(), false),
            Ureq::Timeout(_) => ("it did not answer in time".into(), true),
            _ => (error.to_string(), true),
        };
        Self::Unreachable { url, cause, may_have_arrived }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.detail {
            Some(detail) => write!(f, "{} ({} {})", detail.trim_end_matches('.'), self.status, self.title)?,
            None => write!(f, "the backend answered {} {}", self.status, self.title)?,
        }
        f.write_str(match self.status {
            300..=399 => ". Set SEALTRAIL_URL to the backend's own address: redirects are not followed",
            401 => ". Set SEALTRAIL_TOKEN to a token that is neither expired nor revoked",
            403 => ". Set SEALTRAIL_TOKEN to a token whose role and scope allow this",
            404 | 405 if self.detail.is_none() => ". Check that SEALTRAIL_URL names a backend of this release",
            429 | 502..=504 => ". Try again later",
            500 => ". The backend's log has the cause",
            _ => "",
        })
    }
}

//! What an error of the database means for whoever asked.

use super::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    TimedOut,
    DiskFull,
    /// A lost connection, a deadlock, an exhausted resource or a shutdown. It passes.
    Unavailable,
    Other,
}

impl Failure {
    pub fn of(error: &Error) -> Self {
        match error {
            Error::Database(error) => Self::of_code(&error.code().unwrap_or_default()),
            Error::Io(_) | Error::PoolTimedOut | Error::PoolClosed | Error::Protocol(_) => Self::Unavailable,
            _ => Self::Other,
        }
    }

    fn of_code(code: &str) -> Self {
        match (code, code.get(..2)) {
            ("57014", _) => Self::TimedOut,
            ("53100", _) => Self::DiskFull,
            (_, Some("08" | "40" | "53" | "57" | "58")) => Self::Unavailable,
            _ => Self::Other,
        }
    }
}

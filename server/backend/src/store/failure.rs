//! What an error of the database or the bucket means for whoever asked.

use super::Error;
use super::bucket::BucketError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    TimedOut,
    DiskFull,
    /// A standby, or a managed database whose disk is full.
    ReadOnly,
    /// Others held a table for longer than the statement would wait.
    Locked,
    /// A lost connection, a deadlock, an exhausted resource or a shutdown. It passes.
    Unavailable,
    Bucket,
    Other,
}

impl Failure {
    pub fn of(error: &anyhow::Error) -> Self {
        if Self::of_bucket(error).is_some() {
            return Self::Bucket;
        }
        error.chain().find_map(|cause| cause.downcast_ref()).map_or(Self::Other, Self::of_database)
    }

    pub fn of_bucket(error: &anyhow::Error) -> Option<&BucketError> {
        error.chain().find_map(|cause| cause.downcast_ref())
    }

    pub(super) fn of_database(error: &Error) -> Self {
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
            ("25006", _) => Self::ReadOnly,
            ("55P03", _) => Self::Locked,
            (_, Some("08" | "40" | "53" | "57" | "58")) => Self::Unavailable,
            _ => Self::Other,
        }
    }
}

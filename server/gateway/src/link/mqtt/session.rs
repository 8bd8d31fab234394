//! The sessions that this gateway has had with brokers. Only they tell a lost session from a first one.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use sealtrail_spool::Spool;

/// A file in the spool, with one session a line.
pub struct Sessions(PathBuf);

impl Sessions {
    pub fn of(spool: &Spool) -> Self {
        Self(spool.folder().join("sessions"))
    }

    /// Notes the session, and returns whether it was there already.
    pub fn begin(&self, session: &str) -> io::Result<bool> {
        let line = format!("{}\n", session.escape_debug());
        let mut file = File::options().read(true).append(true).create(true).open(&self.0)?;
        let is_known = io::read_to_string(&file)?.split_inclusive('\n').any(|known| known == line);
        if !is_known {
            file.write_all(line.as_bytes())?;
            file.sync_all()?;
        }
        Ok(is_known)
    }
}

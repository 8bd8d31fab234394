//! Where messages come from. Each input signs one entry at a time, and between any two its saved form is its place.

pub mod files;
mod journal;
mod pen;
mod syslog;
mod time;

use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};

pub use pen::Pen;

use crate::run::Settings;
use crate::status::InputStatus;

/// An input that the settings no longer name keeps its place, in case they name it again.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Inputs {
    pub files: files::Files,
    journal: journal::Journal,
    pub syslog: syslog::Syslog,
}

impl Inputs {
    pub fn open(&mut self, settings: &Settings) -> Result<()> {
        self.files.open(&settings.files, &settings.spool)?;
        self.journal.open(settings.journal.as_ref())?;
        self.syslog.open(settings.syslog.as_ref())
    }

    /// Comes before each round. Returns whether the place must be committed before the round starts.
    pub fn prepare(&mut self, now: Instant) -> bool {
        self.files.discover(now);
        self.syslog.prepare(now)
    }

    /// Whether the place has changed, apart from entries, since the last call.
    pub fn take_change(&mut self) -> bool {
        self.files.take_change() | self.journal.take_change() | self.syslog.take_change()
    }

    pub fn count(&self) -> usize {
        2 + self.files.count()
    }

    /// Signs one entry of this input, or returns false if it has none.
    pub fn sign_next(&mut self, input: usize, pen: &mut Pen, now: Instant) -> Result<bool> {
        match input {
            0 => self.syslog.sign_next(pen, now),
            1 => self.journal.sign_next(pen, now),
            _ => self.files.sign_next(input - 2, pen, now),
        }
    }

    /// Returns early when the journal or the socket has something.
    pub fn wait(&self, longest: Duration) {
        let descriptors = [self.journal.descriptor(), self.syslog.descriptor()].into_iter().flatten();
        let mut requests: Vec<_> = descriptors.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        _ = poll(&mut requests, Timespec::try_from(longest).ok().as_ref());
    }

    pub fn status(&self) -> Vec<InputStatus> {
        self.files.status().chain(self.journal.status()).chain(self.syslog.status()).collect()
    }
}

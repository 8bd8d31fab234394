//! Where the bytes to sign come from.
use super::lines::Lines;
use anyhow::{Context, Result, bail};
use sealtrail_protocol::content::LossCause;
use std::{
    fs::{File, Metadata},
    io::{self, Read},
    os::fd::{AsFd, AsRawFd},
    path::Path,
    time::Duration,
};

pub enum Input {
    Bytes(usize),
    /// Nothing came in the time allowed.
    Idle,
    /// The start of a file that is followed.
    FirstBytes(usize),
    /// The line that was begun has ended with its file.
    LineEnd,
    /// Some of this source may never be signed.
    Lost(LossCause, String),
    End,
}

/// What becomes of the unread input when a signal stops the run.
#[derive(PartialEq, Eq)]
pub enum Rest {
    /// It stays in its file, unsigned.
    Unsigned,
    /// The next run resumes there.
    Resumed,
    /// It was never ours; but what was read from a pipe exists nowhere else.
    Gone,
}

pub trait Source {
    fn read(&mut self, buffer: &mut [u8], wait: Duration) -> Result<Input>;
    fn metadata(&self) -> Option<Metadata>;
    fn rest(&self) -> Rest;

    /// Called once the key is locked. Returns the line that earlier runs began, and how many of its file they signed.
    fn resume(&mut self) -> Result<(Lines, u64)> {
        Ok(Default::default())
    }

    /// Whether its place has changed, apart from lines, since the last call.
    fn take_change(&mut self) -> bool {
        false
    }

    /// All that was read, but for the line that is begun, has been signed and flushed: `lines` of the current file.
    fn released(&mut self, _begun: &Lines, _lines: u64) -> Result<()> {
        Ok(())
    }
}

/// A file, a pipe or a terminal, read once to its end.
pub struct Stream {
    file: File,
    name: String,
}

impl Stream {
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let (file, name) = match path.filter(|&path| path != Path::new("-")) {
            Some(path) => (File::open(path), path.display().to_string()),
            None => (io::stdin().as_fd().try_clone_to_owned().map(File::from), "standard input".into()),
        };
        let file = file.with_context(|| format!("cannot open {name}"))?;
        if file.metadata()?.is_dir() {
            bail!("{name} is a directory");
        }
        Ok(Self { file, name })
    }

    fn read_when_ready(&mut self, buffer: &mut [u8], wait: Duration) -> io::Result<Input> {
        let mut request = libc::pollfd { fd: self.file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        let milliseconds = wait.as_micros().div_ceil(1000).try_into().unwrap_or(i32::MAX);
        // SAFETY: one valid request, which outlives the call.
        match unsafe { libc::poll(&mut request, 1, milliseconds) } {
            0 => Ok(Input::Idle),
            1.. => self.file.read(buffer).map(|count| if count == 0 { Input::End } else { Input::Bytes(count) }),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Source for Stream {
    fn read(&mut self, buffer: &mut [u8], wait: Duration) -> Result<Input> {
        match self.read_when_ready(buffer, wait) {
            Err(error) if matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) => {
                Ok(Input::Idle)
            }
            result => result.with_context(|| format!("cannot read {}", self.name)),
        }
    }

    fn metadata(&self) -> Option<Metadata> {
        self.file.metadata().ok()
    }

    fn rest(&self) -> Rest {
        if self.metadata().is_some_and(|file| file.is_file()) { Rest::Unsigned } else { Rest::Gone }
    }
}

//! A running `journalctl`, which knows every version of the journal's files.

use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use rustix::fs::{OFlags, fcntl_setfl};

use super::export::Entry;

const READ_BYTES: usize = 1 << 16;

pub struct Reader {
    child: Child,
    output: ChildStdout,
    buffer: Vec<u8>,
    taken: usize,
}

impl Reader {
    /// Starts at the entry with this cursor, at the next if that one is gone, or else at the oldest.
    pub fn start(directory: Option<&Path>, cursor: Option<&str>) -> io::Result<Self> {
        let mut command = Command::new("journalctl");
        command.args(["--output=export", "--all", "--follow", "--no-tail", "--quiet", "--no-pager"]);
        // Without it, journalctl follows only the latest boot, whatever the cursor.
        command.arg("--merge");
        command.args(cursor.map(|cursor| format!("--cursor={cursor}")));
        if let Some(directory) = directory {
            command.arg("--directory").arg(directory);
        }
        let mut child = command.env_remove("SEALTRAIL_TOKEN").stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        let output = child.stdout.take().expect("the output was piped");
        let reader = Self { child, output, buffer: Vec::new(), taken: 0 };
        fcntl_setfl(&reader.output, OFlags::NONBLOCK)?;
        Ok(reader)
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.output.as_fd()
    }

    pub fn unread_bytes(&self) -> u64 {
        (self.buffer.len() - self.taken) as u64 + rustix::io::ioctl_fionread(&self.output).unwrap_or(0)
    }

    /// `None` if no whole entry has come yet.
    pub fn next(&mut self) -> io::Result<Option<Entry>> {
        loop {
            if let Some((entry, length)) = Entry::parse(&self.buffer[self.taken..]) {
                self.taken += length;
                return Ok(Some(entry));
            }
            self.buffer.drain(..std::mem::take(&mut self.taken));
            self.buffer.shrink_to(4 * self.buffer.len().max(READ_BYTES));
            let mut bytes = [0; READ_BYTES];
            match self.output.read(&mut bytes) {
                Ok(0) => return Err(io::Error::other(format!("it ended ({})", self.child.wait()?))),
                Ok(count) => self.buffer.extend_from_slice(&bytes[..count]),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    return Ok(None);
                }
                Err(error) => return Err(error),
            }
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

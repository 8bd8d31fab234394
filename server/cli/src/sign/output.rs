use super::recent::Recent;
use anyhow::{Context, Result, bail};
use std::{
    fs::{File, Metadata},
    io::{self, IsTerminal, Write},
    os::fd::AsFd,
    path::PathBuf,
};

/// Standard output, unbuffered. Where it is a file, a flush reaches the disk: the key file is about to say that these
/// frames were released.
pub struct Output {
    file: File,
    is_file: bool,
    unsynced: bool,
    /// The key, until the first write, if a pipe's latest frames are to be kept beside it.
    keep_beside: Option<PathBuf>,
    recent: Option<Recent>,
}

impl Output {
    pub fn standard(keep_beside: Option<&PathBuf>) -> Result<Self> {
        if io::stdout().is_terminal() {
            bail!("frames are binary and standard output is a terminal; redirect it, or pipe it to `sealtrail send`");
        }
        let file = File::from(io::stdout().as_fd().try_clone_to_owned().context("cannot use standard output")?);
        let is_file = file.metadata()?.is_file();
        Ok(Self {
            is_file,
            file,
            unsynced: false,
            keep_beside: keep_beside.filter(|_| !is_file).cloned(),
            recent: None,
        })
    }

    pub fn metadata(&self) -> Option<Metadata> {
        self.file.metadata().ok()
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Only now is the key locked.
        if let Some(key) = self.keep_beside.take() {
            self.recent = Some(Recent::resend(&key, &mut self.file)?);
        }
        self.unsynced = true;
        let Some(recent) = &mut self.recent else { return self.file.write(bytes) };
        let count = self.file.write(bytes)?;
        recent.add(&bytes[..count]).map(|()| count)
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.unsynced {
            match &self.recent {
                Some(recent) => recent.sync()?,
                None if self.is_file => self.file.sync_data()?,
                None => {}
            }
            self.unsynced = false;
        }
        Ok(())
    }
}

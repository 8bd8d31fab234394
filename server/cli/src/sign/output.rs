use anyhow::{Context, Result, bail};
use std::{
    fs::{File, Metadata},
    io::{self, IsTerminal, Write},
    os::fd::AsFd,
};

/// Standard output, unbuffered. Where it is a file, a flush reaches the disk: the key file is about to say that these
/// frames were released.
pub struct Output {
    file: File,
    is_file: bool,
    unsynced: bool,
}

impl Output {
    pub fn standard() -> Result<Self> {
        if io::stdout().is_terminal() {
            bail!("frames are binary and standard output is a terminal; redirect it, or pipe it to `sealtrail send`");
        }
        let file = File::from(io::stdout().as_fd().try_clone_to_owned().context("cannot use standard output")?);
        Ok(Self { is_file: file.metadata()?.is_file(), file, unsynced: false })
    }

    pub fn metadata(&self) -> Option<Metadata> {
        self.file.metadata().ok()
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unsynced = self.is_file;
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.unsynced {
            self.file.sync_data()?;
            self.unsynced = false;
        }
        Ok(())
    }
}

//! The latest frames of `--follow`, kept beside the key while they go to a pipe.
//!
//! A pipe does not say what its reader has made durable. So the cursor moves only past lines whose frames are on disk
//! here, and each run starts by sending them again. A backend stores a repeated frame once.
use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

/// At least this much is kept, which is more than a pipe and `sealtrail send` hold in memory together.
const KEPT_BYTES: u64 = 4 << 20;

pub struct Recent {
    path: PathBuf,
    file: File,
    length: u64,
}

impl Recent {
    /// Writes what earlier runs kept to `out`. The key must be locked.
    pub fn resend(key: &Path, out: &mut impl Write) -> io::Result<Self> {
        let path = key.with_added_extension("recent");
        for kept in [older(&path), path.clone()] {
            match File::open(kept) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                kept => _ = io::copy(&mut kept?, out)?,
            }
        }
        let file = open(&path)?;
        Ok(Self { length: file.metadata()?.len(), file, path })
    }

    /// A frame may lie across the two files, which are read as one.
    pub fn add(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.length >= KEPT_BYTES {
            self.sync()?;
            fs::rename(&self.path, older(&self.path))?;
            (self.file, self.length) = (open(&self.path)?, 0);
        }
        self.length += bytes.len() as u64;
        self.file.write_all(bytes)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
}

fn older(path: &Path) -> PathBuf {
    path.with_added_extension("1")
}

fn open(path: &Path) -> io::Result<File> {
    let file = File::options().append(true).create(true).mode(0o600).open(path)?;
    File::open(sealtrail_comc_client::files::folder_of(path))?.sync_all()?;
    Ok(file)
}

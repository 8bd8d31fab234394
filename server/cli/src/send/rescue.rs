//! The file that takes a pipe's frames when the backend does not.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use sealtrail_client::ingest::BATCH_BYTES;

pub struct Rescue {
    folder: PathBuf,
    file: Option<(File, PathBuf)>,
}

impl Rescue {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), file: None }
    }

    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|(_, path)| path.as_path())
    }

    /// What has been saved, from its start. The file may have lost its name meanwhile.
    pub fn read(&self) -> anyhow::Result<Saved> {
        let (file, path) = self.file.as_ref().context("no frames are saved")?;
        let mut file = file.try_clone()?;
        file.rewind()?;
        Ok(Saved { reader: BufReader::new(file), path: path.clone() })
    }

    /// Leaves the file as it is. Further frames go to another.
    pub fn start_anew(&mut self) {
        self.file = None;
    }

    /// Appends frames durably. The file is made, and named on standard error, at the first of them.
    pub fn save(&mut self, frames: &[u8]) -> anyhow::Result<()> {
        if frames.is_empty() {
            return Ok(());
        }
        let (file, path) = match &mut self.file {
            Some(open) => open,
            None => {
                let made = create(&self.folder).or_else(|error| create(&std::env::temp_dir()).map_err(|_| error));
                let made = made.with_context(|| format!("cannot save unsent frames in {}", self.folder.display()))?;
                // Not eprintln, which would panic on a closed terminal with the frames unsaved.
                _ = writeln!(io::stderr(), "Saving the frames that the backend does not take in {}", made.1.display());
                self.file.insert(made)
            }
        };
        let written = file.write_all(frames).and_then(|()| file.sync_data());
        written.with_context(|| format!("cannot save unsent frames in {}", path.display()))
    }
}

pub struct Saved {
    reader: BufReader<File>,
    path: PathBuf,
}

impl Saved {
    pub fn next_batch(&mut self) -> anyhow::Result<Option<Vec<u8>>> {
        let mut body = Vec::new();
        let cannot_read = || format!("cannot read {}", self.path.display());
        while body.len() < BATCH_BYTES && self.reader.read_until(0, &mut body).with_context(cannot_read)? > 0 {}
        Ok(Some(body).filter(|body| !body.is_empty()))
    }

    pub fn remove(self) -> anyhow::Result<()> {
        _ = writeln!(io::stderr(), "The backend is back, and {} has been sent on", self.path.display());
        match fs::remove_file(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot remove {}", self.path.display())),
        }
    }
}

/// A new file that only its owner can read.
fn create(folder: &Path) -> io::Result<(File, PathBuf)> {
    let folder = folder.canonicalize()?;
    let made = tempfile::Builder::new()
        .prefix("sealtrail-unsent-")
        .suffix(".frames")
        .append(true)
        .tempfile_in(&folder)?
        .keep()?;
    File::open(folder)?.sync_all()?;
    Ok(made)
}

//! The file that takes a pipe's frames when the backend does not.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;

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

/// A new file that only its owner can read.
fn create(folder: &Path) -> io::Result<(File, PathBuf)> {
    let folder = folder.canonicalize()?;
    let made = tempfile::Builder::new().prefix("sealtrail-unsent-").suffix(".frames").tempfile_in(&folder)?.keep()?;
    File::open(folder)?.sync_all()?;
    Ok(made)
}

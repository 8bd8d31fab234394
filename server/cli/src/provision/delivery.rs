//! Getting a new key to its one destination, in steps that a crash cannot turn into two copies or none.

use std::fs::{self, File, OpenOptions};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
use sealtrail_agent::enrol::Enrolment;
use sealtrail_protocol::Registration;
use sealtrail_signer::Factory;
use sealtrail_signer::image::{self, ImageArgs};

pub enum Destination {
    KeyFile(PathBuf),
    Host(PathBuf),
    Image(PathBuf),
    Programmer(String),
}

impl Destination {
    fn file(&self) -> Option<&Path> {
        match self {
            Self::KeyFile(path) | Self::Host(path) | Self::Image(path) => Some(path),
            Self::Programmer(_) => None,
        }
    }

    /// Where the registration waits until the backend has it. It holds no secret.
    fn journal(&self, name: &str) -> PathBuf {
        let in_working_folder = || format!("sealtrail-{}.registration", sealtrail_client::segment(name)).into();
        self.file().map_or_else(in_working_folder, |file| file.with_added_extension("registration"))
    }

    /// Where the key waits until the device is registered, so that nobody signs with it before.
    fn draft(&self) -> Option<PathBuf> {
        self.file().map(|file| file.with_added_extension("unfinished"))
    }
}

pub struct Delivery {
    destination: Destination,
    journal_path: PathBuf,
    /// Locked. It is empty until the key is staged whole.
    journal: File,
}

impl Delivery {
    pub fn is_under_way(destination: &Destination, name: &str) -> bool {
        destination.journal(name).exists() && !destination.file().is_some_and(Path::exists)
    }

    pub fn begin(destination: Destination, name: &str) -> Result<Self> {
        if let Some(file) = destination.file().filter(|file| file.symlink_metadata().is_ok()) {
            bail!("{} exists already, and a key is never overwritten", file.display());
        }
        let journal_path = destination.journal(name);
        let journal = OpenOptions::new().read(true).append(true).create(true).open(&journal_path);
        let journal = journal.with_context(|| {
            format!("cannot write beside {}", destination.file().unwrap_or(&journal_path).display())
        })?;
        ensure!(journal.try_lock().is_ok(), "another `provision` is at work on {name:?}");
        Ok(Self { destination, journal_path, journal })
    }

    /// The registration of a key that an earlier run staged whole.
    pub fn staged(&mut self) -> Result<Option<Registration>> {
        let mut bytes = Vec::new();
        self.journal.read_to_end(&mut bytes)?;
        Ok(Registration::decode(&bytes).ok().filter(|_| self.destination.draft().is_none_or(|draft| draft.exists())))
    }

    /// Writes the draft, or flashes the device, and then notes the registration.
    pub fn stage(
        &mut self,
        registration: &Registration,
        factory: &Factory,
        args: &ImageArgs,
        enrolment: impl FnOnce() -> Result<Enrolment>,
    ) -> Result<()> {
        self.journal.set_len(0)?;
        self.remove_draft()?;
        image::write_extras(factory, args)?;
        match &self.destination {
            Destination::KeyFile(_) => self.write_draft(&factory.key_file()?)?,
            Destination::Host(_) => self.write_draft(&enrolment()?.encode()?)?,
            Destination::Image(_) => self.write_draft(image::intel_hex(factory, args)?.as_bytes())?,
            Destination::Programmer(command) => {
                flash(command, registration, image::intel_hex(factory, args)?.as_bytes())?
            }
        }
        self.journal.write_all(&registration.encode())?;
        self.journal.sync_all()?;
        self.sync_folder()
    }

    /// Moves the key to its name, and says where it is.
    pub fn release(self) -> Result<String> {
        if let (Some(draft), Some(file)) = (self.destination.draft(), self.destination.file()) {
            let moved = match renameat2(AT_FDCWD, &draft, AT_FDCWD, file, RenameFlags::RENAME_NOREPLACE) {
                // Some file systems have no such rename.
                Err(nix::Error::EINVAL) => fs::hard_link(&draft, file).and_then(|()| fs::remove_file(&draft)),
                moved => moved.map_err(Into::into),
            };
            moved.with_context(|| format!("cannot move {} to {}", draft.display(), file.display()))?;
        }
        self.journal.set_len(0)?;
        self.sync_folder()?;
        Ok(match &self.destination {
            Destination::KeyFile(file) => format!("Its key is {}: move it, and never copy it.", file.display()),
            Destination::Host(file) => {
                format!("Move {} to the host, never copy it, and give it to `sealtrail agent enrol`.", file.display())
            }
            Destination::Image(file) => {
                format!("Flash {} once, then destroy it: it can forge for this device.", file.display())
            }
            Destination::Programmer(_) => "It is flashed, and no seed is kept.".into(),
        })
    }

    pub fn discard(self) -> Result<()> {
        self.remove_draft()?;
        Ok(self.journal.set_len(0)?)
    }

    fn write_draft(&self, contents: &[u8]) -> Result<()> {
        let path = self.destination.draft().context("only a file has a draft")?;
        let write = || {
            let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path)?;
            file.write_all(contents).and_then(|()| file.sync_all())
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    fn remove_draft(&self) -> Result<()> {
        let draft = self.destination.draft().filter(|draft| draft.exists());
        draft.map_or(Ok(()), |draft| {
            fs::remove_file(&draft).with_context(|| format!("cannot remove {}", draft.display()))
        })
    }

    fn sync_folder(&self) -> Result<()> {
        let journal = std::path::absolute(&self.journal_path)?;
        Ok(File::open(journal.parent().unwrap_or(&journal))?.sync_all()?)
    }
}

impl Drop for Delivery {
    /// An empty journal has nothing to resume.
    fn drop(&mut self) {
        if self.journal.metadata().is_ok_and(|journal| journal.len() == 0) {
            _ = fs::remove_file(&self.journal_path);
        }
    }
}

/// The name reaches the command as a variable, and never as part of its text. An image that fails is not tried again:
/// the next run makes new seeds.
fn flash(command: &str, registration: &Registration, image: &[u8]) -> Result<()> {
    let mut programmer = Command::new("sh")
        .args(["-c", command])
        .env("SEALTRAIL_DEVICE_NAME", &registration.profile().name)
        .env("SEALTRAIL_DEVICE_ID", registration.record().id().to_string())
        .stdin(Stdio::piped())
        .spawn()
        .context("cannot start the programmer")?;
    let written = programmer.stdin.take().context("the programmer has no input")?.write_all(image);
    let status = programmer.wait()?;
    ensure!(status.success(), "the programmer failed ({status}), so the device is not registered");
    written.context("the programmer did not read the whole image")
}

//! One replica's folder. `docs/enclave.md` lists its files.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ed25519_dalek::SigningKey;
use sealtrail_comc::admission::{Admission, MAX_CALLERS};
use sealtrail_comc::boundary::Call;
use sealtrail_comc::identity::{Charter, Description};
use sealtrail_comc_client::{ChannelKey, files, now};
use sealtrail_protocol::registration::PublicKey;
use sealtrail_verifier::{Mode, TrustedComc};
use serde::{Deserialize, Serialize};

use crate::journal::Journal;
use crate::native::Native;
use crate::runner;
use crate::trusted::Trusted;

/// The kind of the key file that stands for a processor's fused secret.
pub const PROCESSOR: &str = "processor";
/// The kind of a custodian's Ed25519 key file.
pub const CUSTODIAN: &str = "custodian";

/// The host's own notes. Nothing in them is secret, and the enclave believes none of them.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    version: u64,
    /// `host:port`.
    pub listen: String,
    pub comc: TrustedComc,
}

/// What a new replica is to be.
pub struct Plan {
    pub name: String,
    pub mode: Mode,
    pub charter: Charter,
    pub listen: String,
    /// The enclave image, if not the one that came with this program.
    pub image: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct Folder(PathBuf);

impl Folder {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn identity(&self) -> PathBuf {
        self.0.join("identity.sealed")
    }

    pub fn journal(&self) -> PathBuf {
        self.0.join("journal.sealed")
    }

    pub fn callers(&self) -> PathBuf {
        self.0.join("callers.signed")
    }

    pub fn processor_key(&self) -> PathBuf {
        self.0.join("processor.key")
    }

    pub fn image(&self) -> PathBuf {
        self.0.join("comc.sgxs")
    }

    pub fn pid(&self) -> PathBuf {
        self.0.join("pid")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    fn settings_file(&self) -> PathBuf {
        self.0.join("comc.json")
    }

    pub fn exists(&self) -> bool {
        self.settings_file().exists()
    }

    pub fn settings(&self) -> Result<Settings> {
        ensure!(self.exists(), "{} holds no ComC: make one with `sealtrail comc init`", self.0.display());
        Ok(files::read_versioned(&self.settings_file(), "a ComC's settings")?)
    }

    pub fn save_settings(&self, settings: &Settings) -> Result<()> {
        Ok(files::write_json(&self.settings_file(), settings)?)
    }

    pub fn native_platform(&self) -> Result<Native> {
        Ok(Native(files::read_key(&self.processor_key(), PROCESSOR)?))
    }

    /// Keeps every other server out until the file is dropped or this process ends.
    pub fn lock(&self) -> Result<File> {
        let path = self.0.join("lock");
        let file = File::create(&path).with_context(|| format!("cannot open {}", path.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {}", path.display())),
            Err(TryLockError::WouldBlock) => {
                let pid = fs::read_to_string(self.pid()).ok().and_then(|text| text.trim().parse::<u32>().ok());
                let holder = pid.map_or("another process".into(), |pid| format!("process {pid}"));
                bail!("{} is in use by {holder}", self.0.display())
            }
        }
    }

    /// Makes a new replica. The settings are written last, so after a crash this can be run again.
    pub fn create(&self, plan: &Plan) -> Result<Settings> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.0);
        made.with_context(|| format!("cannot make {}", self.0.display()))?;
        let _lock = self.lock()?;
        ensure!(!self.exists() && !Journal::has_records(&self.journal()), "{} already holds a ComC", self.0.display());
        self.install_code(plan)?;
        let trusted = Trusted::start(self, plan.mode)?;
        let sealed = trusted.call(&Call::Create { charter: plan.charter, now: now() })?.bytes;
        trusted.call(&Call::Open { on_hardware: plan.mode == Mode::Hardware, sealed: &sealed })?;
        files::replace(&self.identity(), &sealed, files::PRIVATE)?;
        Journal::create(&self.journal())?;
        let comc = trust_entry(plan.name.clone(), plan.mode, &trusted.status()?.description);
        let settings = Settings { version: 1, listen: plan.listen.clone(), comc };
        self.save_settings(&settings)?;
        Ok(settings)
    }

    /// State opens only under the image that sealed it, so the folder keeps a copy that upgrades leave alone.
    fn install_code(&self, plan: &Plan) -> Result<()> {
        if plan.mode != Mode::Native {
            let image = plan.image.clone().map_or_else(runner::find_image, Ok)?;
            for extension in ["sgxs", "sig"] {
                let contents = files::read_at_most(&image.with_extension(extension), 1 << 30)?;
                files::replace(&self.image().with_extension(extension), &contents, files::PUBLIC)?;
            }
        }
        if plan.mode != Mode::Hardware && !self.processor_key().exists() {
            files::write_key(&self.processor_key(), PROCESSOR, &sealtrail_comc::random())?;
        }
        Ok(())
    }

    /// Replaces the sealed identity, then overwrites the old one, which holds the keys of periods that are over.
    /// A crash in between leaves them in free blocks, as a copy-on-write file system or an SSD may in any case.
    pub(crate) fn replace_identity(&self, sealed: &[u8]) -> Result<()> {
        let old = OpenOptions::new().write(true).open(self.identity());
        files::replace(&self.identity(), sealed, files::PRIVATE)?;
        if let Ok(mut old) = old {
            let metadata = old.metadata()?;
            // A backup made of hard links is its owner's to destroy.
            if metadata.nlink() == 0 {
                old.write_all(&vec![0; metadata.len() as usize]).and_then(|()| old.sync_data())?;
            }
        }
        Ok(())
    }

    /// Signs a new list of callers, and gives it. A running replica takes it up at once.
    pub fn admit(&self, custodian: &SigningKey, add: &[ChannelKey], remove: &[ChannelKey]) -> Result<Vec<ChannelKey>> {
        let comc = self.settings()?.comc;
        let key = PublicKey::of(custodian);
        ensure!(comc.custodian == Some(key), "that key is not the custodian's of ComC {}", comc.name);
        let turn = File::open(&self.0)?;
        turn.lock()?;
        let mut list = Admission { comc: comc.identity, serial: 0, callers: Vec::new() };
        if self.callers().exists() {
            list = Admission::verify(&files::read(&self.callers())?, comc.identity, key)
                .with_context(|| format!("cannot use {}; delete it to start a new list", self.callers().display()))?;
        }
        if let Some(stranger) = remove.iter().find(|caller| !list.callers.contains(caller)) {
            bail!("{stranger} is not among the callers of ComC {}", comc.name);
        }
        list.callers.retain(|caller| !remove.contains(caller));
        list.callers.extend(add);
        list.callers.sort();
        list.callers.dedup();
        ensure!(list.callers.len() <= MAX_CALLERS, "a ComC admits at most {MAX_CALLERS} callers");
        // Milliseconds, so that a list started afresh still outranks the one that a running replica has.
        list.serial = (list.serial + 1).max(std::time::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64));
        files::replace(&self.callers(), &list.sign(custodian), files::PUBLIC)?;
        Ok(list.callers)
    }
}

/// A ComC as a trust file lists it, without a quote.
pub fn trust_entry(name: String, mode: Mode, description: &Description) -> TrustedComc {
    let Charter { share, provisioner, custodian } = description.charter;
    let entry = TrustedComc::new(name, share, description.id, description.key.0, mode);
    TrustedComc { provisioner: Some(provisioner), custodian: Some(custodian), ..entry }
}

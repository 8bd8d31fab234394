//! The files in the folder of `sealtrail up`.

use std::fs::{self, DirBuilder, File};
use std::num::NonZeroU8;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sealtrail_comc_client::files::{self, PRIVATE, PUBLIC};
use sealtrail_comc_client::{CallerKey, ChannelKey, Directory};
use sealtrail_host::local::Running;
use sealtrail_protocol::registration::PublicKey;
use sealtrail_verifier::Trust;
use sealtrail_verifier::ledger::CheckpointSigner;
use sealtrail_verifier::trust::TrustedKey;
use tempfile::TempPath;

use super::witnesses;
use crate::keygen::{Kind, public_key, read_or_create};
use crate::settings::{fill_random, load_trust};

const TRUST: &str = "trust.json";
const COMCS: &str = "comcs.json";
const CLIENT_ENV: &str = "client.env";
const PROVISIONER_KEY: &str = "provisioner/provisioner.key";
const OFFICER_KEY: &str = "officer.key";
const PROVISIONER_CALLER_KEY: &str = "provisioner/caller.key";

const BACKEND_SETTINGS: &str = "# Settings of your own, such as sinks, go here. `sealtrail up` sets the rest through backend.env.\nfeed_link = \"relative\"\n";

pub struct Folder {
    root: PathBuf,
    _lock: File,
}

/// The public halves of the keys in the folder.
pub struct Keys {
    pub provisioner: PublicKey,
    pub callers: [ChannelKey; 2],
    ledger: String,
    export: PublicKey,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            std::io::Result::Ok((fs::canonicalize(path)?, File::create(path.join("up.lock"))?))
        };
        let (root, lock) = open().with_context(|| format!("cannot use the folder {}", path.display()))?;
        ensure!(root.to_str().is_some_and(|text| !text.contains('\n')), "the folder's path must be one line of UTF-8");
        ensure!(lock.try_lock().is_ok(), "another `sealtrail up` is running on {}", root.display());
        // Whoever waits for this file must not find the last run's.
        _ = fs::remove_file(root.join(CLIENT_ENV));
        Ok(Self { root, _lock: lock })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn trust_path(&self) -> PathBuf {
        self.path(TRUST)
    }

    fn text(&self, name: &str) -> String {
        self.path(name).display().to_string()
    }

    pub fn keys(&self) -> Result<Keys> {
        for part in ["provisioner", "backend"] {
            DirBuilder::new().recursive(true).mode(0o700).create(self.path(part))?;
        }
        let caller = |name| CallerKey::load_or_create(&self.path(name)).map(|key| key.public());
        let provisioner = public_key(&*read_or_create(Kind::Provisioner, &self.path(PROVISIONER_KEY))?);
        let origin = format!("sealtrail.localhost/{provisioner:.16}");
        let ledger = CheckpointSigner::new(&origin, &*read_or_create(Kind::Ledger, &self.path("backend/ledger.key"))?)?;
        read_or_create(Kind::Seal, &self.path("backend/seal.key"))?;
        Ok(Keys {
            provisioner,
            callers: [caller("backend/caller.key")?, caller(PROVISIONER_CALLER_KEY)?],
            ledger: ledger.verifier_key().into(),
            export: public_key(&*read_or_create(Kind::Export, &self.path("backend/export.key"))?),
        })
    }

    /// Writes the trust file once, so that later changes to it stay, and this run's addresses. It gives the first.
    pub fn write_trust(&self, keys: &Keys, comcs: &Running) -> Result<Trust> {
        if !self.path(TRUST).exists() {
            let mut trust = Trust::default();
            trust.provisioners.push(TrustedKey::new(keys.provisioner));
            trust.ledger_keys.push(TrustedKey::new(keys.ledger.clone()));
            trust.export_keys.push(TrustedKey::new(keys.export));
            (trust.comcs, trust.allow_unattested) = (comcs.comcs.clone(), true);
            trust.witnesses = witnesses::create(self)?;
            trust.witness_quorum = NonZeroU8::new(2);
            trust.officers.push(TrustedKey::new(public_key(&*read_or_create(Kind::Officer, &self.path(OFFICER_KEY))?)));
            files::replace(&self.path(TRUST), trust.to_json().as_bytes(), PUBLIC)?;
        }
        let trust = load_trust(&self.path(TRUST))?;
        let mut directory =
            if self.path(COMCS).exists() { Directory::load(&self.path(COMCS))? } else { Directory::default() };
        directory.merge(&comcs.directory);
        directory.save(&self.path(COMCS))?;
        Ok(trust)
    }

    /// A random password, the same in every run.
    pub fn password(&self, name: &str) -> Result<String> {
        let path = self.path(name);
        if !path.exists() {
            let mut random = [0; 16];
            fill_random(&mut random);
            files::replace(&path, hex::encode(random).as_bytes(), PRIVATE)?;
        }
        Ok(files::read_text(&path)?.trim().into())
    }

    /// The backend's settings. `backend.env` holds them too, for starting a second backend by hand.
    pub fn backend_variables(
        &self,
        database_url: &str,
        witnesses: Option<&str>,
    ) -> Result<Vec<(&'static str, String)>> {
        if !self.path("backend.toml").exists() {
            files::replace(&self.path("backend.toml"), BACKEND_SETTINGS.as_bytes(), PRIVATE)?;
        }
        let mut variables = vec![
            ("SEALTRAIL_DATABASE_URL", database_url.into()),
            ("SEALTRAIL_TRUST", self.text(TRUST)),
            ("SEALTRAIL_COMCS", self.text(COMCS)),
            ("SEALTRAIL_CALLER_KEY", self.text("backend/caller.key")),
            ("SEALTRAIL_LEDGER_KEY", self.text("backend/ledger.key")),
            ("SEALTRAIL_EXPORT_KEY", self.text("backend/export.key")),
            ("SEALTRAIL_SEAL_KEY", self.text("backend/seal.key")),
            ("SEALTRAIL_DATABASE_FOLDER", self.text("postgres")),
        ];
        variables.extend(witnesses.map(|urls| ("SEALTRAIL_WITNESSES", urls.into())));
        self.write_variables("backend.env", &variables)?;
        Ok(variables)
    }

    /// Writes `client.env` in one step. It is removed again when the result is dropped.
    pub fn publish(&self, url: &str, token: &str, database_url: &str, witnesses: Option<&str>) -> Result<TempPath> {
        let mut variables = vec![
            ("SEALTRAIL_URL", url.into()),
            ("SEALTRAIL_TOKEN", token.into()),
            ("SEALTRAIL_TRUST", self.text(TRUST)),
            ("DATABASE_URL", database_url.into()),
            ("SEALTRAIL_COMCS", self.text(COMCS)),
            ("SEALTRAIL_PROVISIONER_KEY", self.text(PROVISIONER_KEY)),
            ("SEALTRAIL_CALLER_KEY", self.text(PROVISIONER_CALLER_KEY)),
            ("SEALTRAIL_KEYS", self.text("backend")),
        ];
        variables.extend(witnesses.map(|urls| ("SEALTRAIL_WITNESSES", urls.into())));
        variables.extend(self.path(OFFICER_KEY).exists().then(|| ("SEALTRAIL_OFFICER_KEY", self.text(OFFICER_KEY))));
        self.write_variables(CLIENT_ENV, &variables)?;
        Ok(TempPath::try_from_path(self.path(CLIENT_ENV))?)
    }

    fn write_variables(&self, name: &str, variables: &[(&str, String)]) -> Result<()> {
        let lines: String = variables.iter().flat_map(|(name, value)| [name, "=", value, "\n"]).collect();
        Ok(files::replace(&self.path(name), lines.as_bytes(), PRIVATE)?)
    }
}

//! The backend's own keys. None of them can sign for a device.

use std::path::Path;

use anyhow::{Context, ensure};
use ed25519_dalek::SigningKey;
use sealtrail_protocol::key_file;
use sealtrail_protocol::registration::PublicKey;
use sealtrail_verifier::Trust;
use sealtrail_verifier::ledger::CheckpointSigner;
use zeroize::Zeroizing;

use crate::config::Config;
use crate::store::seal::Seal;

/// The kinds that key files name.
pub const LEDGER: &str = "ledger";
pub const EXPORT: &str = "export";
pub const SEAL: &str = "seal";

/// The two keys that a rotation replaces.
pub(crate) struct Signers {
    pub ledger: CheckpointSigner,
    pub export: SigningKey,
}

impl Signers {
    pub fn load(config: &Config, trust: &Trust) -> anyhow::Result<Self> {
        let secret = read(LEDGER, &config.ledger_key)?;
        let signer =
            |key: &str| CheckpointSigner::new(origin_of(key), &secret).ok().filter(|s| s.verifier_key() == key);
        let ledger =
            trust.ledger_keys.iter().filter(|trusted| !trusted.retired).find_map(|trusted| signer(&trusted.key));
        let export = SigningKey::from_bytes(&*read(EXPORT, &config.export_key)?);
        ensure!(
            trust.export_keys.iter().any(|trusted| !trusted.retired && trusted.key == PublicKey::of(&export)),
            "the setting `export_key`: the trust file does not list this key, or has retired it"
        );
        Ok(Self {
            ledger: ledger
                .context("the setting `ledger_key`: the trust file does not list this key, or has retired it")?,
            export,
        })
    }

    pub fn is_same(&self, other: &Self) -> bool {
        (self.ledger.verifier_key(), &self.export) == (other.ledger.verifier_key(), &other.export)
    }

    /// The ledger's name.
    pub fn origin(&self) -> &str {
        origin_of(self.ledger.verifier_key())
    }
}

pub fn origin_of(verifier_key: &str) -> &str {
    verifier_key.split('+').next().unwrap_or_default()
}

pub fn read_seal(path: &Path) -> anyhow::Result<Seal> {
    Ok(Seal::new(&*read(SEAL, path)?))
}

fn read(kind: &str, path: &Path) -> anyhow::Result<Zeroizing<[u8; 32]>> {
    let read = || anyhow::Ok(key_file::decode(kind, &Zeroizing::new(std::fs::read_to_string(path)?))?);
    read().with_context(|| format!("the setting `{kind}_key`: cannot use {}", path.display()))
}

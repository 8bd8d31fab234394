//! Making key files: `sealtrail keygen`, and `sealtrail comc keygen` through it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ed25519_dalek::SigningKey;
use sealtrail_backend::keys;
use sealtrail_comc_client::{CallerKey, files};
use sealtrail_host::folder::CUSTODIAN;
use sealtrail_protocol::key_file;
use sealtrail_protocol::registration::PublicKey;
use sealtrail_verifier::ledger::CheckpointSigner;
use zeroize::Zeroizing;

use crate::{settings, terminal};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Kind {
    /// Signs device records. Make it, and keep it, away from the backend
    Provisioner,
    /// Lets a backend, a provisioner or an outside verifier call the ComCs that admit it
    Caller,
    /// Admits callers to one share's ComCs, and signs its orders
    Custodian,
    /// Signs checkpoints
    Ledger,
    /// Signs bundles
    Export,
    /// Seals the backend's stored verdicts. It has no public half
    Seal,
    /// Signs heads. Its owner makes it, and is not the operator
    Witness,
    /// Signs erasures, expiries, holds and the record of a restore. Keep it away from the backend
    Officer,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Provisioner => key_file::PROVISIONER,
            Self::Caller => CallerKey::KIND,
            Self::Custodian => CUSTODIAN,
            Self::Ledger => keys::LEDGER,
            Self::Export => keys::EXPORT,
            Self::Seal => keys::SEAL,
            Self::Witness => "witness",
            Self::Officer => "officer",
        }
    }
}

/// Prints the key's public half. A key that is there already is kept, and its public half is printed again.
#[derive(clap::Args)]
pub struct KeygenArgs {
    kind: Kind,
    /// The key's file
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    /// The ledger's name, such as logs.example.org/sealtrail. It stays the same when the key is rotated
    #[arg(long, required_if_eq("kind", "ledger"))]
    origin: Option<String>,
}

pub fn run(args: &KeygenArgs) -> Result<()> {
    if args.out.exists() {
        let path = args.out.display();
        terminal::say(format_args!("{path} is there already, and is kept. For a new key, move it away first."));
    }
    read_or_create(args.kind, &args.out)?;
    match args.kind {
        Kind::Seal => Ok(()),
        kind => terminal::print(public_half(kind, &args.out, args.origin.as_deref())? + "\n"),
    }
}

/// What a trust file or a ComC lists for this key. A ledger key's needs the `origin`.
pub fn public_half(kind: Kind, path: &Path, origin: Option<&str>) -> Result<String> {
    let secret = files::read_key(path, kind.name())?;
    Ok(match kind {
        Kind::Seal => bail!("a seal key has no public half"),
        Kind::Caller => CallerKey::load(path)?.public().to_string(),
        Kind::Ledger => CheckpointSigner::new(origin.context("give --origin")?, &secret)?.verifier_key().into(),
        Kind::Provisioner | Kind::Custodian | Kind::Export | Kind::Witness | Kind::Officer => {
            public_key(&secret).to_string()
        }
    })
}

pub fn public_key(secret: &[u8; 32]) -> PublicKey {
    PublicKey::of(&SigningKey::from_bytes(secret))
}

pub fn read_or_create(kind: Kind, path: &Path) -> Result<Zeroizing<[u8; 32]>> {
    if !path.exists() {
        create(kind, path)?;
    }
    Ok(files::read_key(path, kind.name())?)
}

/// Fails if the file exists.
pub fn create(kind: Kind, path: &Path) -> Result<()> {
    let mut secret = Zeroizing::new([0; 32]);
    settings::fill_random(&mut *secret);
    Ok(files::write_key(path, kind.name(), &secret)?)
}
